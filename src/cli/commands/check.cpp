#include "base/console/console.hpp"
#include "base/json/record.hpp"
#include "cli/shared/sandbox_request.hpp"
#include "run/session.hpp"

namespace cofferdam::cli {
namespace {

int exit_status_of(const gate::Report& report) {
  return report.ok() ? exit_yes : report.verdict() == gate::Outcome::fail ? exit_no : exit_no_answer;
}

Result<gate::Report> run_gate_alone(const Arguments& arguments, const Environment& host) {
  run::Request request = TRY(request_from(arguments, host));
  request.intent = run::Intent::check;
  run::Session session = TRY(run::Session::open(std::move(request), host));
  run::Ending ending;
  const Status closed = session.close(exit_status_of(session.report()), ending);
  if (session.report().ok() && !closed) return Failure(closed.error());
  return session.report();
}

Result<int> check_sandbox(const Arguments& arguments, const Environment& host) {
  const Result<gate::Report> checked = run_gate_alone(arguments, host);
  if (!checked && (checked.error().fault == Fault::bad_input || !arguments.has("--json")))
    return Failure(checked.error());
  gate::Report report = checked.value_or(gate::Report());
  if (!checked) {
    notice(checked.error().message);
    report.add_setup_failure(checked.error());
  }
  const int status = exit_status_of(report);
  if (arguments.has("--json")) {
    print_json(report.to_json()
                   .set("samples", encode(report.samples))
                   .set("made_inside", encode(report.made_inside)));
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
  return {
      .name = "check",
      .summary = "Run the gate alone, on the sandbox that `run` would build",
      .example = "cofferdam check --json",
      .parameters = sandbox_parameters({{"--json", "print {ok, fingerprint, probes, samples, made_inside}"}}),
      .trailing = Trailing::optional,
      .action = check_sandbox};
}

}  // namespace cofferdam::cli
