#include <unistd.h>

#include <algorithm>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "ledger/events/run.hpp"
#include "ledger/store/ledger.hpp"
#include "ledger/store/verification.hpp"
#include "run/control/control.hpp"

namespace cofferdam::cli {
namespace {

void print_ledger_event(const ledger::Event& event, bool as_json) {
  if (as_json) return print_json(event.to_json());
  std::string line = fmt::format("{}  {:<12}", format_time(event.time), event.kind());
  if (!event.fault().empty()) line += " MALFORMED";
  for (const auto& [key, value] : event.fields().members()) {
    const bool is_word = !value.text().empty() && !value.text().contains(' ');
    const std::string text = is_word ? value.text() : value.dump();
    if (text != "\"\"" && text != "[]") line += fmt::format(" {}={}", printable(key), printable(text, 300));
  }
  print_line(line);
}

Result<int> show_log(const Arguments& arguments, const Environment& host) {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  ledger::Query query{.kind = arguments.get("--kind").value_or("")};
  if (!arguments.has("--all")) query.run = TRY(ledger.find_run(arguments.get("RUN").value_or("")));
  // A run's socket goes before its last events are written, so following lasts a little beyond it.
  constexpr int rounds_after_the_end = 50;
  for (int rounds_left = rounds_after_the_end; rounds_left > 0; usleep(100'000)) {
    const bool ended =
        !query.run.empty() &&
        !TRY(ledger.read({.run = query.run, .kind = std::string(events::RunEnd::kind), .limit = 1})).empty();
    TRY(ledger.each(query, [&](const ledger::Event& event) {
      print_ledger_event(event, arguments.has("--json"));
      query.after = event.sequence;
    }));
    if (ended || !arguments.has("--follow")) break;
    rounds_left = query.run.empty() || run::is_live(host, query.run) ? rounds_after_the_end : rounds_left - 1;
  }
  return exit_yes;
}

std::string describe_start(const ledger::Event& event) {
  const auto start = event.as<events::RunStart>();
  if (!start) return event.describe_fault();
  const std::string what = start->intent == events::Intent::check ? "(check)" : shell_quote(start->command);
  return fmt::format("{}  {}", printable(start->directory), printable(what, 80));
}

Result<int> list_logged_runs(const Arguments& arguments, const Environment& host) {
  const auto last = parse_int(arguments.get("--last").value_or("20"));
  if (!last || *last < 1) return bad_input("--last takes a number of runs, such as 50");
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::vector<std::string> live = run::live_runs(host);
  auto starts =
      TRY(ledger.read({.kind = std::string(events::RunStart::kind), .limit = *last, .newest_first = true}));
  std::ranges::reverse(starts);
  for (const ledger::Event& event : starts) {
    const Result<std::optional<events::RunEnd>> end = ledger.last<events::RunEnd>(event.run);
    if (!end && end.error().code != EBADMSG) return Failure(end.error());
    const std::optional<int> exit_code = end && *end ? std::optional((*end)->exit_code) : std::nullopt;
    const bool running = std::ranges::count(live, event.run) > 0;
    if (arguments.has("--json")) {
      print_json(event.to_json().set("live", running).set("exit_code", encode(exit_code)));
      continue;
    }
    const std::string state = running     ? "live"
                              : !end      ? "damaged"
                              : exit_code ? fmt::format("exit {}", *exit_code)
                                          : "cut off";
    print_line(fmt::format("{}  {:<8}  {}", printable(event.run), state, describe_start(event)));
  }
  return exit_yes;
}

Result<int> verify_log(const Arguments& arguments, const Environment& host) {
  const std::optional<std::string> file = arguments.get("FILE");
  const std::string path = file ? host.resolve(*file, host.directory) : ledger::ledger_path(host.state);
  if (file && !exists(path)) return bad_input("there is no file {}", printable(path));
  const ledger::Verification result = TRY(ledger::verify(path));
  if (arguments.has("--json")) {
    print_json(encode(result));
  } else if (result.fault) {
    print_line("the ledger does not verify: " + printable(*result.fault));
  } else {
    print_line(fmt::format("the chain holds: {}, head {}", counted(result.events, "event"), result.head));
    for (const events::LedgerLoss& loss : result.losses)
      print_line("but it went on after a loss: the ledger " + printable(loss.reason));
  }
  return result.fault ? exit_no : exit_yes;
}

Result<int> back_up_log(const Arguments& arguments, const Environment& host) {
  const std::string path = host.resolve(arguments.get("FILE").value_or(""), host.directory);
  TRY(TRY(ledger::Ledger::open(host.state)).back_up(path));
  notice("wrote " + printable(path));
  return exit_yes;
}

}  // namespace

Command log_command() {
  const Parameter json{"--json", "print JSON Lines"};
  return {.name = "log",
          .summary = "Show what a run did and what was refused",
          .example = "cofferdam log --follow",
          .parameters = {{"RUN", "a run's id, or its start; the latest by default"},
                         {"--all", "every run, and what happened outside runs"},
                         {"--kind", "only this kind of event; `secret.` takes all that start so", "KIND"},
                         {"--follow", "go on until the run ends"},
                         json},
          .action = show_log,
          .subcommands = {{.name = "runs",
                           .summary = "List the latest runs",
                           .example = "cofferdam log runs --last 5",
                           .parameters = {{"--last", "how many; 20 by default", "N"}, json},
                           .action = list_logged_runs},
                          {.name = "verify",
                           .summary = "Check the ledger's hash chain",
                           .example = "cofferdam log verify",
                           .parameters = {{"FILE", "a backup; the ledger itself by default"},
                                          {"--json", "print {ok, events, head, fault}"}},
                           .action = verify_log},
                          {.name = "backup",
                           .summary = "Copy the whole ledger into one new file",
                           .example = "cofferdam log backup ledger-copy.db",
                           .parameters = {{"FILE", "where to; it must not exist", "", Arity::required}},
                           .action = back_up_log}}};
}

}  // namespace cofferdam::cli
