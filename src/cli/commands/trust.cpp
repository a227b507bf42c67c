#include <array>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/setup.hpp"

namespace cofferdam::cli {
namespace {

Result<std::string> config_to_trust(const Arguments& arguments, const Environment& host) {
  const std::optional<std::string> given =
      arguments.has("PATH") ? arguments.get("PATH") : arguments.get("--config");
  if (!given) {
    if (auto found = config::find_config(host)) return *std::move(found);
    return bad_input("there is no {} in this project; `cofferdam init` writes one", config::config_file_name);
  }
  const std::string path = host.resolve(*given, host.directory);
  return is_folder(path) ? join_path(path, config::config_file_name) : path;
}

Result<int> trust_config(const Arguments& arguments, const Environment& host) {
  const std::string path = TRY(config_to_trust(arguments, host));
  const bool as_json = arguments.has("--json");
  const auto conclude = [&](bool trusted, std::string_view words, Json result) {
    if (as_json)
      print_json(result.set("path", path).set("trusted", trusted));
    else
      print_line(fmt::format("{} {}", printable(path), words));
  };
  if (arguments.has("--forget")) {
    conclude(false, TRY(config::withdraw_trust(path, host)) ? "is no longer trusted" : "was not trusted", {});
    return exit_yes;
  }

  const config::Config config = TRY(config::load_config(path, host));
  const config::TrustReview review = TRY(config::review_trust(config, host));
  if (!review.usable() && !as_json) show_review(config, review);
  // Away from a terminal, running this command is the yes. A yes to a narrowing makes it the new measure.
  const bool needs_question = !review.usable() && can_ask() && !arguments.has("--yes");
  const bool granted = !arguments.has("--check") && (!needs_question || confirm("Trust it?"));
  if (granted) TRY(config::grant_trust(config, host));

  constexpr std::array<std::string_view, 4> standings = {"trusted", "narrowed", "changed", "unknown"};
  const bool trusted = granted || review.usable();
  conclude(trusted,
           !trusted                                        ? "is not trusted"
           : review.standing == config::Standing::narrowed ? "is trusted: its change is a proven narrowing"
                                                           : "is trusted",
           Json::object({{"standing", standings[static_cast<std::size_t>(review.standing)]},
                         {"changes", review.changes}}));
  return trusted ? exit_yes : exit_no;
}

}  // namespace

Command trust_command() {
  return {.name = "trust",
          .summary = "Review what the project's config grants, and let runs use it",
          .example = "cofferdam trust",
          .parameters = {{"PATH", "the config, or its folder; by default the one that a run here would find"},
                         {"--config", "the same as PATH", "FILE"},
                         {"--yes", "do not ask"},
                         {"--check", "show the review and change nothing; exit 1 if a yes is needed"},
                         {"--forget", "take the trust back"},
                         {"--json", "print the review as JSON"}},
          .action = trust_config};
}

}  // namespace cofferdam::cli
