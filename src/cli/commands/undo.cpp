#include "base/text/text.hpp"
#include "cli/shared/staged.hpp"

namespace cofferdam::cli {
namespace {

Result<int> run_undo(const Arguments& arguments, const Environment& host) {
  using workspace::Shelf;
  std::optional<ChosenChanges> chosen =
      TRY(choose_changes(arguments, host, {Shelf::active, Shelf::waiting, Shelf::applied}, StageUse::undo));
  if (!chosen) return refuse("there is nothing to undo: the run changed nothing, or is no longer kept");
  if (!chosen->paths.empty())
    return bad_input("`{}` is no run's id", printable(arguments.get("RUN").value_or("")));
  const workspace::Outcome outcome = TRY(chosen->review.undo());
  if (outcome.done.empty() && outcome.stuck.empty()) {
    return refuse("run {} has no applied changes; to undo an earlier run, give its id",
                  chosen->review.stage().header().run);
  }
  return print_outcome(arguments, chosen->review, outcome, "undid");
}

}  // namespace

Command undo_command() {
  return {.name = "undo",
          .summary = "Take back what a run changed; its changes then wait for review",
          .example = "cofferdam undo",
          .parameters = staged_parameters(false),
          .action = run_undo};
}

}  // namespace cofferdam::cli
