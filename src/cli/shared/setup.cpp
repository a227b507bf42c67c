#include "cli/shared/setup.hpp"

#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "config/init/survey.hpp"

namespace cofferdam::cli {
namespace {

std::string indented_list(const std::vector<std::string>& lines) {
  return lines.empty() ? "" : "\n  " + join(lines, "\n  ");
}

Status offer_trust(const std::string& path, const Environment& host) {
  const config::Config config = TRY(config::load_config(path, host));
  const config::TrustReview review = TRY(config::review_trust(config, host));
  if (review.usable()) return {};
  show_review(config, review);
  if (!confirm("Trust it?"))
    return refuse("{} is not trusted; `cofferdam trust` asks again", printable(path));
  return config::grant_trust(config, host);
}

}  // namespace

void ask_init_questions(config::InitOptions& options, const Environment& host) {
  options.live = true;
  if (options.home_name.empty() &&
      confirm("Keep a home for this project, so that the agent can resume its conversations?", true)) {
    options.home_name = config::suggest_home_name(host);
  }
}

void show_draft(const config::Draft& draft) {
  if (!draft.summary.empty()) notice("a run in this project gets:" + indented_list(draft.summary));
  if (!draft.left_out.empty()) notice("not carried over:" + indented_list(draft.left_out));
  for (const std::string& note : draft.notes) notice(note);
}

void show_review(const config::Config& config, const config::TrustReview& review) {
  const bool is_new = review.standing == config::Standing::unknown;
  notice(fmt::format("{} {}{}", printable(config.path),
                     review.changes.empty() ? "grants nothing beyond the defaults"
                     : is_new               ? "is new here. A run would:"
                                            : "has changed. Unlike before, a run would:",
                     indented_list(review.changes)));
}

Status offer_init(const std::vector<std::string>& command, const Environment& host) {
  if (command.empty()) return {};
  if (const auto found = config::find_config(host)) return can_ask() ? offer_trust(*found, host) : Status();
  const std::string agent = config::preset_for_program(command.front());
  if (agent.empty() || !config::check_init_folder(host, false)) return {};
  notice(fmt::format("there is no {} here, so {} cannot reach its model; `cofferdam init` writes one",
                     config::config_file_name, printable(command.front())));
  if (!confirm("Write one now?", true)) return {};
  config::InitOptions options{.presets = {agent}};
  ask_init_questions(options, host);
  const config::Draft draft = TRY(config::draft_config(options, host));
  show_draft(draft);
  // The project's files chose these, so the yes to a config for the agent does not cover them.
  const bool grants_more = draft.shows_machine || draft.text.contains("[preset.");
  if (grants_more && !confirm("Go ahead?", true))
    return refuse("nothing was written; `cofferdam init --print` shows the config, for editing");
  return config::adopt_draft(draft, host);
}

}  // namespace cofferdam::cli
