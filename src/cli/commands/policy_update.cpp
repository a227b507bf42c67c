#include "authority/update.hpp"
#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "policy/routes/route.hpp"
#include "policy/rules/policy.hpp"
#include "run/control/control.hpp"
#include "run/control/questions.hpp"

namespace cofferdam::cli {
namespace {

// The run's own time-out for approvals ends the wait.
constexpr Millis update_patience = std::chrono::hours(24 * 7);

// Read here as well as by the run, so that a fault is reported with its line.
Status check_update(const Json& document) {
  if (document.find("route") == nullptr) {
    TRY(policy::Policy::parse(document));
    return {};
  }
  if (document.members().size() > 1)
    return bad_value(document, "give either rules or routes, and nothing else");
  TRY(policy::parse_routes(document["route"]));
  return {};
}

void show_change(const authority::Question& question) {
  if (question.type == authority::Topic::none) return;
  std::vector<std::string> lines = authority::describe_question(question);
  lines.front() = "verdict: " + encode(question.change.verdict).text();
  print_line(join(lines, "\n"));
}

// The person who would be asked is here already, so they need no third terminal.
template <class Verb>
Result<bool> ask_here(const Environment& host, const std::string& run, Verb& offer) {
  if (TRY(run::send_control(host, run, run::verbs::GetPolicy())).approver != "person") return true;
  Verb trial = offer;
  trial.proposal.dry_run = true;
  const authority::Question preview = TRY(run::send_control(host, run, trial, update_patience)).question;
  if (preview.type == authority::Topic::none || preview.change.is_narrowing()) return true;
  show_change(preview);
  offer.proposal.approved = true;
  offer.proposal.version = preview.replaces;
  return confirm("Approve this?");
}

template <class Verb>
Result<int> offer_to_live_run(const Json& document, const Arguments& arguments, const Environment& host) {
  const std::string run = TRY(run::choose_live_run(host, arguments.get("--run")));
  const bool as_json = arguments.has("--json");
  const bool dry_run = arguments.has("--dry-run");
  Verb offer{{document,
              arguments.has("--add"),
              {.by = run::user_name(), .approved = arguments.has("--yes"), .dry_run = dry_run}}};
  if (!dry_run && !as_json && !arguments.has("--yes") && can_ask() && !TRY(ask_here(host, run, offer)))
    return exit_no;

  const authority::Update update = TRY(run::send_control(host, run, offer, update_patience));
  if (as_json) {
    print_json(encode(update));
  } else {
    if (!offer.proposal.version) show_change(update.question);
    if (update.applied)
      print_line(fmt::format("applied as version {}, approved by {}", update.version, update.approved_by));
    if (!update.reason.empty()) print_line("not applied: " + printable(update.reason));
  }
  return update.applied || (dry_run && update.question.change.is_narrowing()) ? exit_yes : exit_no;
}

Result<int> update_live_policy(const Arguments& arguments, const Environment& host) {
  const std::string path = *arguments.get("FILE");
  const Json document = TRY(load_document(path));
  if (const Status sound = check_update(document); !sound) return Failure(sound.error().in_file(path));
  if (const Json* routes = document.find("route"))
    return offer_to_live_run<run::verbs::UpdateRoutes>(*routes, arguments, host);
  return offer_to_live_run<run::verbs::UpdatePolicy>(document, arguments, host);
}

}  // namespace

Command policy_update_command() {
  return {.name = "policy update",
          .summary = "Change the rules or routes of a live run; an expansion goes to its approver",
          .example = "cofferdam policy update more-routes.toml --add",
          .parameters = {{"FILE", "A policy, or a file of [[route]] tables", "", Arity::required},
                         {"--run", "The run, if several are live", "RUN"},
                         {"--add", "Add to what is in force, rather than replace it"},
                         {"--yes", "Approve it yourself, where the run's approver is a person"},
                         {"--dry-run", "Only show the verdict and the difference"},
                         {"--json", "Print the outcome as JSON"}},
          .action = update_live_policy};
}

}  // namespace cofferdam::cli
