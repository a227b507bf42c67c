#include <unistd.h>
#include "alerts/dispatcher.hpp"
#include "alerts/escalation.hpp"
#include "alerts/incident.hpp"
#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "config/sections/gate_section.hpp"
#include "config/trust/trust.hpp"
#include "ledger/store/ledger.hpp"
#include "run/control/control.hpp"

namespace cofferdam::cli {
namespace {

alerts::Dispatcher::Journal alert_journal(ledger::Ledger& ledger) {
  return [&ledger](const alerts::Alert& alert, const events::Entry& entry) {
    const Status written = ledger.append(alert.run, entry);
    if (!written) notice(written.error().message);
  };
}

void print_alert(const alerts::Alert& alert, const Arguments& arguments) {
  if (arguments.has("--json")) return print_json(alert.to_json());
  std::string state = alert.is_delivered() ? "delivered" : "UNDELIVERED";
  if (const auto next = alert.next_escalation()) state += ", escalates at " + format_time(*next);
  if (alert.acknowledged) state = "acknowledged by " + printable(alert.acknowledged_by);
  if (!alert.acknowledged_account.empty()) state += ", as " + printable(alert.acknowledged_account);
  print_line(
      fmt::format("{}  {}  {}  {}", alert.id, format_time(alert.time), state, printable(alert.summary)));
  if (!alert.is_delivered()) print_line("  " + alert.describe_failures());
}

Result<int> test_alerts(const Arguments& arguments, const Environment& host) {
  const config::Config config = TRY(config::choose_config(arguments.get("--config"), host));
  const std::vector<alerts::Contact> contacts = config::alert_contacts(config);
  if (contacts.empty()) return bad_input("the config has no [[alert]]; add one with `contact` and `webhook`");
  ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  alerts::Dispatcher dispatcher(host, alert_journal(ledger));
  const alerts::Alert alert =
      TRY(dispatcher.test(alerts::make_test_alert("", "somebody ran `cofferdam alert test`", contacts)));
  print_alert(alert, arguments);
  return alert.is_delivered() ? exit_yes : exit_no;
}

Result<int> acknowledge_alert(const Arguments& arguments, const Environment& host) {
  const auto by =
      alerts::Acknowledger::of_this_process(arguments.has("--by") ? arguments.get("--by") : host.get("USER"));
  print_alert(TRY(alerts::acknowledge(arguments.get("ID").value_or(""), by, host)), arguments);
  return exit_yes;
}

Result<int> list_alerts(const Arguments& arguments, const Environment& host) {
  const alerts::Listing listing = TRY(alerts::Queue(host.state).survey());
  for (const alerts::Alert& alert : listing.alerts) print_alert(alert, arguments);
  for (const Error& damage : listing.damaged) notice(damage.message);
  if (!listing.damaged.empty())
    return bad_input("{} cannot be read", counted(listing.damaged.size(), "alert"));
  if (listing.alerts.empty() && !arguments.has("--json")) notice("there are no alerts");
  return exit_yes;
}

Result<int> retry_alerts(const Arguments& arguments, const Environment& host) {
  const alerts::Queue queue(host.state);
  const std::vector<std::string> owed = TRY(queue.pending());
  ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  alerts::Dispatcher dispatcher(host, alert_journal(ledger));
  TRY(dispatcher.resume());
  dispatcher.close(Millis(0));
  bool delivered = true;
  for (const std::string& id : owed) {
    const alerts::Alert alert = TRY(queue.find(id));
    print_alert(alert, arguments);
    delivered = delivered && (alert.is_delivered() || alert.acknowledged);
  }
  return delivered ? exit_yes : exit_no;
}

Result<int> watch_alert(const Arguments& arguments, const Environment& host) {
  const alerts::Queue queue(host.state);
  const std::string id = TRY(queue.find(*arguments.get("ID"))).id;
  if (arguments.has("--detach") && daemon(0, 0) != 0) return fail_errno("cannot detach");
  // The ledger is not held open through what may be days of waiting.
  alerts::Dispatcher dispatcher(host, [&](const alerts::Alert& alert, const events::Entry& entry) {
    if (auto ledger = ledger::Ledger::open(host.state)) alert_journal (*ledger)(alert, entry);
  });
  TRY(alerts::watch_for_escalation(id, queue, dispatcher));
  return exit_yes;
}

Result<int> thaw_frozen_run(const Arguments& arguments, const Environment& host) {
  const std::string id =
      TRY(TRY(ledger::Ledger::open(host.state)).find_run(arguments.get("RUN").value_or("")));
  TRY(arguments.has("--end")
          ? run::send_control(host, id, run::verbs::Stop{"a person ended the run after an alert"})
          : run::send_control(host, id, run::verbs::Thaw()));
  notice(fmt::format("{} {}", arguments.has("--end") ? "ended" : "thawed", id));
  return exit_yes;
}

}  // namespace

Command alert_command() {
  const Parameter json{"--json", "Print each alert as a line of JSON"};
  return {.name = "alert",
          .summary = "Test, list and acknowledge alerts",
          .example = "cofferdam alert test",
          .subcommands = {
              {.name = "test",
               .summary = "Send a test alert to every contact",
               .example = "cofferdam alert test --config cofferdam.toml",
               .parameters = {{"--config", "The config to use", "FILE"}, json},
               .action = test_alerts},
              {.name = "ack",
               .summary = "Say that a person has seen an alert",
               .example = "cofferdam alert ack 3f9a1c",
               .parameters = {{"ID", "The alert's id, or its start", "", Arity::required},
                              {"--by", "Who saw it (default: $USER); your account is recorded too", "NAME"},
                              json},
               .action = acknowledge_alert},
              {.name = "list",
               .summary = "List alerts and how far each got",
               .example = "cofferdam alert list --json",
               .parameters = {json},
               .action = list_alerts},
              {.name = "retry",
               .summary = "Try again to deliver the alerts that are still queued",
               .example = "cofferdam alert retry",
               .parameters = {json},
               .action = retry_alerts},
              {.name = "watch",
               .summary = "Escalate an alert when its time comes; a run starts this by itself",
               .example = "cofferdam alert watch 3f9a1c",
               .parameters = {{"ID", "The alert's id, or its start", "", Arity::required},
                              {"--detach", "Go on in the background"}},
               .action = watch_alert},
              {.name = "thaw",
               .summary = "Let a run that an alert froze go on, or end it",
               .example = "cofferdam alert thaw --end",
               .parameters = {{"RUN", "A run's id, or its start (default: the latest)"},
                              {"--end", "End the run instead"}},
               .action = thaw_frozen_run},
          }};
}

}  // namespace cofferdam::cli
