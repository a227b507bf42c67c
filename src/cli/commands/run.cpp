#include "base/console/console.hpp"
#include "cli/shared/sandbox_request.hpp"
#include "cli/shared/setup.hpp"
#include "run/machine/worktree.hpp"
#include "run/session.hpp"

namespace cofferdam::cli {
namespace {

Result<int> run_sandboxed(const Arguments& arguments, const Environment& host) {
  if (!arguments.has("--config")) TRY(offer_init(arguments.command, host));
  run::Request request = TRY(request_from(arguments, host));
  request.interactive = can_ask();
  if (const auto name = arguments.get("--worktree")) TRY(run::move_to_worktree(request, *name, host));
  return run::run_in_foreground(std::move(request), host);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Build a sandbox, prove that it holds, and run a command in it",
          .example = "cofferdam run -- claude",
          .parameters = sandbox_parameters(
              {{"--review", "hold every change for `cofferdam diff` and `apply`"},
               {"--worktree", "work on a branch and in a folder of this name, made if they are new", "NAME"},
               {"--task", "what you asked for; the planner and provenance trust this text", "TEXT"}}),
          .trailing = Trailing::required,
          .action = run_sandboxed,
          .error_status = run::exit_not_started};
}

}  // namespace cofferdam::cli
