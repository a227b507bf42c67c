// Version 0.1 bound a live workspace with no mediator, and set new protected paths aside at the end. This
// finishes such a run if it was interrupted.
#pragma once

#include <string>
#include <vector>

#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// Memory files are guarded in either mode: a label can be given only once the run has ended.
ProtectionOptions live_options(ProtectionOptions options);

/// Fills `stage.changes()` with the protected paths that are new, as `reverting`: moving them sets them
/// aside, to wait for review like any staged change. Returns the folders that lie too deep to examine.
Result<std::vector<std::string>> find_planted(Stage& stage);

}  // namespace cofferdam::workspace
