// Turns what a live run has logged and held into a stage's changes, as if it had been staged and then
// applied.
#pragma once

#include "workspace/stage/intake.hpp"

namespace cofferdam::workspace {

/// Fills `stage.changes()`, and returns warnings. If the run has ended, its stand-ins are removed first.
Result<std::vector<std::string>> take_in_live(Stage& stage, RunIs run);

}  // namespace cofferdam::workspace
