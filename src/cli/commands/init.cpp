#include "base/console/console.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/setup.hpp"

namespace cofferdam::cli {
namespace {

Result<int> init_project(const Arguments& arguments, const Environment& host) {
  const bool only_print = arguments.has("--print");
  TRY(config::check_init_folder(host, only_print || arguments.has("--force")));
  config::InitOptions options{.presets = arguments.all("--use"),
                              .import_path = arguments.get("--from").value_or(""),
                              .live = arguments.has("--live"),
                              .bare = arguments.has("--bare"),
                              .home_name = arguments.get("--name").value_or("")};
  const bool asking = can_ask() && !only_print && !arguments.has("--yes") && !arguments.has("--json");
  if (asking) ask_init_questions(options, host);
  const config::Draft draft = TRY(config::draft_config(options, host));
  if (!arguments.has("--json")) show_draft(draft);
  if (asking && !confirm(fmt::format("Write {} and trust it?", config::config_file_name), true))
    return exit_no;
  if (!only_print) TRY(config::adopt_draft(draft, host));

  if (arguments.has("--json")) {
    print_json(Json::object(
        {{"path", only_print ? Json() : Json(join_path(host.directory, config::config_file_name))},
         {"config", draft.text},
         {"grants", draft.summary},
         {"notes", draft.notes},
         {"left_out", draft.left_out}}));
  } else if (only_print) {
    print_line(trim(draft.text));
  } else {
    print_line(
        fmt::format("Wrote {} and trusted it. Next: cofferdam run -- COMMAND", config::config_file_name));
  }
  return exit_yes;
}

}  // namespace

Command init_command() {
  return {
      .name = "init",
      .summary = "Write a cofferdam.toml for this project and the installed agents",
      .example = "cofferdam init --use claude-code",
      .parameters = {{"--use", "use this preset, recognised or not", "PRESET", Arity::any},
                     {"--from", "import .mcp.json, or the settings of Codex, Claude Code or sandbox-runtime",
                      "FILE"},
                     {"--live", "show edits at once rather than when a run ends"},
                     {"--name", "keep the sandbox's home under this name", "NAME"},
                     {"--bare", "leave out your toolchains, caches and agent set-up"},
                     {"--yes", "ask nothing"},
                     {"--force", "replace the config, keeping it as cofferdam.toml.old"},
                     {"--print", "print the config and write nothing"},
                     {"--json", "print the result as JSON"}},
      .action = init_project};
}

}  // namespace cofferdam::cli
