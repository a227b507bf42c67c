#include <algorithm>

#include "base/console/console.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/shared/staged.hpp"
#include "workspace/review/describe.hpp"

namespace cofferdam::cli {
namespace {

Status print_staged_change(const Arguments& arguments, const workspace::Stage& stage, std::size_t index) {
  if (arguments.has("--json")) {
    print_json(workspace::change_as_json(stage, index));
    return {};
  }
  print_line(workspace::change_as_line(stage, index));
  if (arguments.has("--names")) return {};
  std::string patch = TRY(workspace::change_as_patch(stage, index));
  if (patch.ends_with('\n')) patch.pop_back();
  if (!patch.empty()) print_line(patch);
  return {};
}

Result<int> run_diff(const Arguments& arguments, const Environment& host) {
  using workspace::Shelf;
  const bool applied = arguments.has("--applied");
  std::vector<Shelf> shelves = {Shelf::active, Shelf::waiting};
  if (applied) shelves.push_back(Shelf::applied);
  std::optional<ChosenChanges> chosen = TRY(choose_changes(arguments, host, shelves, StageUse::show));
  std::size_t shown = 0;
  if (chosen) {
    TRY(chosen->review.look());
    const workspace::Stage& stage = chosen->review.stage();
    notice(chosen->review.interrupted()
               ? workspace::describe_interrupted(stage.header())
               : fmt::format("run {} in {}", stage.header().run, printable(stage.header().roots.front())));
    for (std::size_t index = 0; index < stage.changes().size(); ++index) {
      const workspace::Change& change = stage.changes()[index];
      const auto holds_it = [&](const std::string& path) { return is_within(stage.host_path(change), path); };
      if (change.state == workspace::ChangeState::discarded ||
          (change.state == workspace::ChangeState::applied) != applied ||
          (!chosen->paths.empty() && std::none_of(chosen->paths.begin(), chosen->paths.end(), holds_it))) {
        continue;
      }
      TRY(print_staged_change(arguments, stage, index));
      ++shown;
    }
    for (const std::string& line : chosen->review.warnings()) notice(line);
  }
  if (shown == 0)
    notice(applied ? "no applied changes are kept"
                   : "no changes wait; --applied shows those that were applied");
  return exit_yes;
}

}  // namespace

Command diff_command() {
  std::vector<Parameter> parameters = staged_parameters(true);
  parameters.push_back({"--names", "list the changes without their content"});
  parameters.push_back({"--applied", "show what was applied, and could be undone"});
  return {.name = "diff",
          .summary = "Show the changes of a run that wait for review",
          .example = "cofferdam diff .git/hooks",
          .parameters = std::move(parameters),
          .action = run_diff};
}

}  // namespace cofferdam::cli
