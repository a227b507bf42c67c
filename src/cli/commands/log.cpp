#include <unistd.h>

#include <algorithm>

#include "base/console.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "ledger/ledger.hpp"
#include "run/control.hpp"

namespace cofferdam::cli {
namespace {

void print_ledger_event(const ledger::Event& event, bool as_json) {
  if (as_json) return print_json(event.to_json());
  std::string line = fmt::format("{}  {:<12}", format_time(event.time), event.kind);
  for (const auto& [key, value] : event.fields.members()) {
    const bool is_word = !value.text().empty() && !value.text().contains(' ');
    const std::string text = is_word ? value.text() : value.dump();
    if (text != "\"\"" && text != "[]") line += fmt::format(" {}={}", printable(key), printable(text, 300));
  }
  print_line(line);
}

bool is_live(const Environment& host, const std::string& run) {
  return std::ranges::count(run::live_runs(host), run) > 0;
}

Result<int> show_log(const Arguments& arguments, const Environment& host) {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  ledger::Query query{.kind = arguments.get("--kind").value_or("")};
  if (!arguments.has("--all")) query.run = TRY(ledger.find_run(arguments.get("RUN").value_or("")));
  // A run's socket goes before its last events are written, so following lasts a little beyond it.
  constexpr int rounds_after_the_end = 50;
  for (int rounds_left = rounds_after_the_end; rounds_left > 0; usleep(100'000)) {
    const bool ended =
        !query.run.empty() && !TRY(ledger.read({.run = query.run, .kind = "run.end", .limit = 1})).empty();
    TRY(ledger.each(query, [&](const ledger::Event& event) {
      print_ledger_event(event, arguments.has("--json"));
      query.after = event.sequence;
    }));
    if (ended || !arguments.has("--follow")) break;
    rounds_left = query.run.empty() || is_live(host, query.run) ? rounds_after_the_end : rounds_left - 1;
  }
  return exit_yes;
}

Result<int> list_logged_runs(const Arguments& arguments, const Environment& host) {
  const auto last = parse_int(arguments.get("--last").value_or("20"));
  if (!last || *last < 1) return bad_input("--last takes a number of runs, such as 50");
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::vector<std::string> live = run::live_runs(host);
  auto starts = TRY(ledger.read({.kind = "run.start", .limit = *last, .newest_first = true}));
  std::ranges::reverse(starts);
  for (const ledger::Event& start : starts) {
    const auto ends =
        TRY(ledger.read({.run = start.run, .kind = "run.end", .limit = 1, .newest_first = true}));
    const Json exit_code = ends.empty() ? Json() : ends[0].fields["exit_code"];
    const bool running = std::ranges::count(live, start.run) > 0;
    if (arguments.has("--json")) {
      print_json(start.to_json().set("live", running).set("exit_code", exit_code));
      continue;
    }
    const std::string state = running ? "live" : ends.empty() ? "cut off" : "exit " + exit_code.dump();
    const std::string what =
        start.fields["intent"].text() == "check" ? "(check)" : shell_quote(start.fields["command"].texts());
    print_line(fmt::format("{}  {:<8}  {}  {}", start.run, state, printable(start.fields["directory"].text()),
                           printable(what, 80)));
  }
  return exit_yes;
}

Result<int> verify_log(const Arguments& arguments, const Environment& host) {
  const auto ledger = ledger::Ledger::open(host.state);
  if (!ledger && ledger.error().code != EBADMSG) return Failure(ledger.error());
  const ledger::Verification result =
      ledger ? TRY(ledger->verify()) : ledger::Verification{.fault = ledger.error().message};
  const bool ok = result.fault.empty();
  if (arguments.has("--json")) {
    print_json(Json::object({{"ok", ok},
                             {"events", result.events},
                             {"head", result.head},
                             {"fault", ok ? Json() : result.fault}}));
  } else if (ok) {
    print_line(fmt::format("the chain holds: {}, head {}", counted(result.events, "event"), result.head));
  } else {
    print_line("the ledger does not verify: " + printable(result.fault));
  }
  return ok ? exit_yes : exit_no;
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
                           .parameters = {{"--json", "print {ok, events, head, fault}"}},
                           .action = verify_log}}};
}

}  // namespace cofferdam::cli
