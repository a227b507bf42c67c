#include <algorithm>

#include "base/console/console.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/shared/staged.hpp"
#include "run/control/control.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/stage/history.hpp"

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

/// The runs that are still going, and are meant.
Result<std::vector<workspace::Stage>> going_runs(const std::string& named, const Environment& host) {
  std::vector<workspace::Stage> stages;
  for (const std::string& run : run::live_runs(host)) {
    Result<workspace::Stage> stage = workspace::Stage::glimpse(host.state, run);
    if (!stage && stage.error().code != ENOENT) return Failure(stage.error());
    if (stage && (named.empty() ? stage->header().owner.empty() &&
                                      workspace::belongs_to_folder(stage->header(), host.directory)
                                : run.starts_with(named)))
      stages.push_back(std::move(*stage));
  }
  return stages;
}

Result<bool> has_ended_run_here(const std::vector<workspace::Shelf>& shelves, const Environment& host) {
  const std::optional<std::string> run =
      TRY(workspace::choose_stage(host.state, "", host.directory, shelves));
  return run &&
         workspace::belongs_to_folder(TRY(workspace::Stage::open(host.state, *run)).header(), host.directory);
}

Result<std::size_t> print_changes(const Arguments& arguments, const workspace::Stage& stage,
                                  const std::vector<std::string>& paths, std::optional<bool> applied) {
  std::size_t shown = 0;
  for (std::size_t index = 0; index < stage.changes().size(); ++index) {
    const workspace::Change& change = stage.changes()[index];
    const auto holds_it = [&](const std::string& path) { return is_within(stage.host_path(change), path); };
    if (change.state == workspace::ChangeState::discarded ||
        (applied && (change.state == workspace::ChangeState::applied) != *applied) ||
        (!paths.empty() && std::ranges::none_of(paths, holds_it)))
      continue;
    TRY(print_staged_change(arguments, stage, index));
    ++shown;
  }
  return shown;
}

Result<int> run_diff(const Arguments& arguments, const Environment& host) {
  using workspace::Shelf;
  const bool applied = arguments.has("--applied");
  std::vector<Shelf> shelves = {Shelf::active, Shelf::waiting};
  if (applied) shelves.push_back(Shelf::applied);
  const auto [named, paths] = run_and_paths(arguments, host);
  std::vector<workspace::Stage> going = TRY(going_runs(named, host));
  std::size_t shown = 0;
  for (workspace::Stage& stage : going) {
    workspace::Review review(std::move(stage), nullptr);
    TRY(review.preview());
    notice(fmt::format("run {} in {} is still going; so far:", review.stage().header().run,
                       printable(review.stage().header().roots.front())));
    shown +=
        TRY(print_changes(arguments, review.stage(), paths, applied ? std::optional(true) : std::nullopt));
  }
  // What an earlier run of this folder left waiting is shown too, since that is what `apply` would take.
  const bool has_earlier = going.empty() || (named.empty() && TRY(has_ended_run_here(shelves, host)));
  std::optional<ChosenChanges> chosen =
      has_earlier ? TRY(choose_changes(arguments, host, shelves, StageUse::show)) : std::nullopt;
  if (chosen) {
    TRY(chosen->review.look());
    const workspace::Stage& stage = chosen->review.stage();
    notice(chosen->review.interrupted()
               ? workspace::describe_interrupted(stage.header())
               : fmt::format("run {} in {}", stage.header().run, printable(stage.header().roots.front())));
    shown += TRY(print_changes(arguments, stage, paths, applied));
    for (const std::string& line : chosen->review.warnings()) notice(line);
  }
  if (shown == 0 && !going.empty()) notice("nothing has changed");
  if (shown == 0 && going.empty())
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
          .summary = "Show what a run has changed so far, or what waits for review",
          .example = "cofferdam diff .git/hooks",
          .parameters = std::move(parameters),
          .action = run_diff};
}

}  // namespace cofferdam::cli
