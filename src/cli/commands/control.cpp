#include "run/control/control.hpp"

#include "base/console/console.hpp"
#include "cli/command.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::cli {
namespace {

template <class Verb>
Result<int> order_run(const Arguments& arguments, const Environment& host) {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::string run = TRY(ledger.find_run(arguments.get("RUN").value_or("")));
  TRY(run::send_control(host, run, Verb()));
  notice(fmt::format("{}: {} done", run, Verb::verb));
  return exit_yes;
}

template <class Verb>
Command order_command(const char* summary) {
  return {.name = std::string(Verb::verb),
          .summary = summary,
          .example = fmt::format("cofferdam control {}", Verb::verb),
          .parameters = {{"RUN", "a live run's id, or its start; the latest by default"}},
          .action = order_run<Verb>};
}

}  // namespace

Command control_command() {
  return {.name = "control",
          .summary = "Freeze, thaw or stop a live run",
          .example = "cofferdam control stop",
          .subcommands = {
              order_command<run::verbs::Freeze>("Stop every process inside, until `thaw`"),
              order_command<run::verbs::Thaw>("Let a frozen run go on"),
              order_command<run::verbs::Stop>("Kill every process inside, and end the run as usual")}};
}

}  // namespace cofferdam::cli
