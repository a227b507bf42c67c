#include "run/control.hpp"

#include "base/console.hpp"
#include "cli/command.hpp"
#include "ledger/ledger.hpp"

namespace cofferdam::cli {
namespace {

Result<int> order_run(const char* verb, const Arguments& arguments, const Environment& host) {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::string run = TRY(ledger.find_run(arguments.get("RUN").value_or("")));
  TRY(run::send_control(host, run, Json::object({{"verb", verb}})));
  notice(fmt::format("{}: {} done", run, verb));
  return exit_yes;
}

Command order_command(const char* verb, const char* summary, decltype(Command::action) action) {
  return {.name = verb,
          .summary = summary,
          .example = fmt::format("cofferdam control {}", verb),
          .parameters = {{"RUN", "a live run's id, or its start; the latest by default"}},
          .action = action};
}

}  // namespace

Command control_command() {
  return {.name = "control",
          .summary = "Freeze, thaw or stop a live run",
          .example = "cofferdam control stop",
          .subcommands = {order_command("freeze", "Stop every process inside, until `thaw`",
                                        [](const Arguments& given, const Environment& host) {
                                          return order_run("freeze", given, host);
                                        }),
                          order_command("thaw", "Let a frozen run go on",
                                        [](const Arguments& given, const Environment& host) {
                                          return order_run("thaw", given, host);
                                        }),
                          order_command("stop", "Kill every process inside, and end the run as usual",
                                        [](const Arguments& given, const Environment& host) {
                                          return order_run("stop", given, host);
                                        })}};
}

}  // namespace cofferdam::cli
