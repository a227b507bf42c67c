#include "authority/approvals.hpp"
#include "base/console.hpp"
#include "base/document.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "policy/policy.hpp"
#include "policy/route.hpp"
#include "run/control.hpp"
#include "run/questions.hpp"

namespace cofferdam::cli {
namespace {

// The run's own time-out for approvals ends the wait.
constexpr Millis update_patience = std::chrono::hours(24 * 7);

// Read here as well as by the run, so that a fault is reported with its line.
Result<Json> read_update_request(const Json& document) {
  if (document.find("route") == nullptr) {
    TRY(policy::Policy::parse(document));
    return Json::object({{"verb", "policy.update"}, {"policy", document}});
  }
  if (document.members().size() > 1)
    return bad_value(document, "give either rules or routes, and nothing else");
  TRY(policy::parse_routes(document["route"]));
  return Json::object({{"verb", "routes.update"}, {"route", document["route"]}});
}

void show_change(const Json& update) {
  std::vector<std::string> lines = authority::describe_question(update);
  lines.front() = "verdict: " + update["verdict"].text();
  if (update["verdict"].is_string()) print_line(join(lines, "\n"));
}

// The person who would be asked is here already, so they need no third terminal.
Result<bool> ask_here(const Environment& host, const std::string& run, Json& request) {
  const Json state = TRY(run::send_control(host, run, Json::object({{"verb", "policy"}})));
  if (state["approver"].text() != "person") return true;
  const Json preview = TRY(run::send_control(host, run, Json(request).set("dry_run", true), update_patience));
  if (!preview["verdict"].is_string() || preview["verdict"].text() == "narrowing") return true;
  show_change(preview);
  request.set("approved", true).set("version", preview["replaces"]);
  return confirm("Approve this?");
}

Result<int> update_live_policy(const Arguments& arguments, const Environment& host) {
  const std::string path = *arguments.get("FILE");
  Result<Json> request = read_update_request(TRY(load_document(path)));
  if (!request) return Failure(request.error().in_file(path));
  const std::string run = TRY(run::choose_live_run(host, arguments.get("--run")));
  const bool as_json = arguments.has("--json");
  const bool dry_run = arguments.has("--dry-run");
  request->set("by", run::user_name()).set("add", arguments.has("--add")).set("dry_run", dry_run);
  request->set("approved", arguments.has("--yes"));
  if (!dry_run && !as_json && !arguments.has("--yes") && can_ask() && !TRY(ask_here(host, run, *request)))
    return exit_no;

  const Json update = TRY(run::send_control(host, run, *request, update_patience));
  const bool applied = update["applied"].is_true();
  if (as_json) {
    print_json(update);
  } else {
    if (request->find("version") == nullptr) show_change(update);
    if (applied)
      print_line(fmt::format("applied as version {}, approved by {}", update["version"].dump(),
                             update["approved_by"].text()));
    if (update["reason"].is_string()) print_line("not applied: " + printable(update["reason"].text()));
  }
  return applied || (dry_run && update["verdict"].text() == "narrowing") ? exit_yes : exit_no;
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
