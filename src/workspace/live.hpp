// What protection is possible when the workspace is bound and not staged: protected paths that exist are
// made read-only, and new ones are found afterwards.
#pragma once

#include <string>
#include <vector>

#include "workspace/stage.hpp"

namespace cofferdam::workspace {

/// Walks the workspace, and fills in `header.guarded` and what protected paths lead to. Returns the git
/// folders, which must stay where they are.
Result<std::vector<std::string>> plan_live(StageHeader& header);

/// Walks it again, and fills `stage.changes()` with the protected paths that are new, as `reverting`: moving
/// them sets them aside, to wait for review like any staged change. Returns the folders that lie too deep to
/// be examined, of which the user must be told.
Result<std::vector<std::string>> find_planted(Stage& stage);

/// The guarded files that changed all the same. Saving one on the host lifts its guard inside.
std::vector<std::string> changed_guarded_files(const StageHeader& header);

}  // namespace cofferdam::workspace
