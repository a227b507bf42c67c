#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/sandbox_request.hpp"
#include "run/machine/cache_layers.hpp"

namespace cofferdam::cli {
namespace {

Result<int> clear_caches(const Arguments& arguments, const Environment& host) {
  const run::ClearedCaches cleared =
      TRY(run::clear_cache_layers(host, arguments.has("--all") ? "" : project_folder(host)));
  if (arguments.has("--json")) {
    print_json(Json::object({{"removed", cleared.removed}, {"in_use", cleared.in_use}}));
  } else {
    print_line(fmt::format("Removed {}.", counted(cleared.removed, "cache layer")));
    if (cleared.in_use > 0) notice(fmt::format("{} in use by a run, and stayed", cleared.in_use));
  }
  return cleared.in_use == 0 ? exit_yes : exit_no;
}

}  // namespace

Command cache_command() {
  return {
      .name = "cache",
      .summary = "Manage what runs have written over your package caches",
      .example = "cofferdam cache clear",
      .subcommands = {{.name = "clear",
                       .summary = "Forget what this project's runs wrote; your own caches stay as they are",
                       .example = "cofferdam cache clear --all",
                       .parameters = {{"--all", "for every project"}, {"--json", "print {removed, in_use}"}},
                       .action = clear_caches}}};
}

}  // namespace cofferdam::cli
