#include "base/console.hpp"
#include "cli/sandbox_request.hpp"
#include "run/session.hpp"

namespace cofferdam::cli {
namespace {

Result<int> check_sandbox(const Arguments& arguments, const Environment& host) {
  run::Request request = TRY(request_from(arguments, host));
  request.intent = run::Intent::check;
  run::Session session = TRY(run::Session::open(std::move(request), host));
  const gate::Report& report = session.report();
  const int status = report.ok()                               ? exit_yes
                     : report.verdict() == gate::Outcome::fail ? exit_no
                                                               : exit_no_answer;
  run::Ending ending;
  const Status closed = session.close(status, ending);
  if (report.ok()) TRY(Status(closed));
  if (arguments.has("--json")) {
    print_json(report.to_json());
    return status;
  }
  print_line(report.table());
  for (const std::string& warning : report.warnings) notice("warning: " + warning);
  const std::string summary = report.summary();
  notice(summary.substr(0, summary.find('\n')));
  return status;
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "Run the gate alone, on the sandbox that `run` would build",
          .example = "cofferdam check --json",
          .parameters = sandbox_parameters({{"--json", "print {ok, fingerprint, probes}"}}),
          .trailing = Trailing::optional,
          .action = check_sandbox};
}

}  // namespace cofferdam::cli
