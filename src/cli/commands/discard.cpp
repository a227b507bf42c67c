#include "base/console/console.hpp"
#include "cli/shared/staged.hpp"

namespace cofferdam::cli {
namespace {

Result<int> run_discard(const Arguments& arguments, const Environment& host) {
  std::optional<ChosenChanges> chosen = TRY(choose_changes(
      arguments, host, {workspace::Shelf::active, workspace::Shelf::waiting}, StageUse::alter));
  if (!chosen) {
    notice("no changes wait");
    return exit_yes;
  }
  return print_outcome(arguments, chosen->review, TRY(chosen->review.discard(chosen->paths)), "discarded");
}

}  // namespace

Command discard_command() {
  return {.name = "discard",
          .summary = "Drop the changes that wait, for good",
          .example = "cofferdam discard .envrc",
          .parameters = staged_parameters(true),
          .action = run_discard};
}

}  // namespace cofferdam::cli
