#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "run/control/questions.hpp"
#include "run/session.hpp"

namespace cofferdam::cli {
namespace {

Result<std::string> run_to_visit(const Arguments& arguments, const Environment& host) {
  if (const auto given = arguments.get("RUN")) {
    Result<std::string> run = run::choose_live_run(host, given);
    if (!run && arguments.command.empty()) run.error().message += "; a command goes after --";
    return run;
  }
  const std::vector<std::string> here = run::live_runs_here(host);
  if (here.size() == 1) return here.front();
  if (here.empty())
    return bad_input(
        "no run of this folder is live and awake; `cofferdam log runs` lists all, for `cofferdam exec RUN`");
  return bad_input("several runs of this folder are live; name one: {}", join(here, ", "));
}

Result<int> exec_in_run(const Arguments& arguments, const Environment& host) {
  const std::vector<std::string> shell = {"sh", "-c", "exec \"$(command -v \"${SHELL:-bash}\" || echo sh)\""};
  return run::exec_in_foreground(TRY(run_to_visit(arguments, host)),
                                 arguments.command.empty() ? shell : arguments.command, host);
}

}  // namespace

Command exec_command() {
  return {.name = "exec",
          .summary = "Run a command, or with none a shell, in a live run",
          .example = "cofferdam exec -- npm test",
          .parameters = {{"RUN", "a live run's id, or its start; by default the only one of this folder"}},
          .trailing = Trailing::optional,
          .action = exec_in_run,
          .error_status = run::exit_not_started};
}

}  // namespace cofferdam::cli
