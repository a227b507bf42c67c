// What protection is possible when the workspace is bound and not staged: protected paths that exist are
// made read-only, and new ones are found afterwards.
#pragma once

#include <string>
#include <vector>

#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

struct LivePlan {
  std::vector<std::string> git_folders;  ///< They must stay where they are.
  std::size_t files = 0;                 ///< The ordinary ones, outside git's folders.
};
/// Walks the workspace, and fills in `header.guarded` and what protected paths lead to.
Result<LivePlan> plan_live(StageHeader& header, GitReader& git);

struct LiveEnding {
  std::vector<std::string> unexamined;  ///< Folders that lie too deep, of which the user must be told.
  std::size_t files = 0;
};
/// Walks it again, and fills `stage.changes()` with the protected paths that are new, as `reverting`: moving
/// them sets them aside, to wait for review like any staged change.
Result<LiveEnding> find_planted(Stage& stage);

/// The guarded files that changed all the same. Saving one on the host lifts its guard inside.
std::vector<std::string> changed_guarded_files(const StageHeader& header);

}  // namespace cofferdam::workspace
