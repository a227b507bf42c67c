#include "base/console/console.hpp"
#include "cli/shared/staged.hpp"

namespace cofferdam::cli {
namespace {

Result<int> run_apply(const Arguments& arguments, const Environment& host) {
  using workspace::OnConflict;
  std::optional<ChosenChanges> chosen = TRY(choose_changes(
      arguments, host, {workspace::Shelf::active, workspace::Shelf::waiting}, StageUse::alter));
  if (!chosen) {
    notice("no changes wait");
    return exit_yes;
  }
  workspace::Review& review = chosen->review;
  // Finishing a run is no review of its protected paths: they go on waiting.
  if (review.interrupted() && chosen->paths.empty()) {
    return print_outcome(arguments, review, TRY(review.finish()), "finished");
  }
  const OnConflict on_conflict = arguments.has("--overwrite") ? OnConflict::overwrite : OnConflict::keep_both;
  return print_outcome(arguments, review, TRY(review.apply(chosen->paths, on_conflict)), "applied");
}

}  // namespace

Command apply_command() {
  std::vector<Parameter> parameters = staged_parameters(true);
  parameters.push_back({"--overwrite", "in a conflict take the run's version; `undo` brings yours back"});
  return {.name = "apply",
          .summary = "Apply the changes that wait, or finish a run that was interrupted",
          .example = "cofferdam apply .vscode/tasks.json",
          .parameters = std::move(parameters),
          .action = run_apply};
}

}  // namespace cofferdam::cli
