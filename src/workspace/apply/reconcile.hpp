// Settles the conflicts that need no person: a file that is back to what the run saw, edits to different
// lines, and git's own notes.
#pragma once

#include <string>
#include <vector>

#include "workspace/stage/intake.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// At the end of a run: keeps what each file in conflict held at its start, where that is known. Returns
/// warnings.
std::vector<std::string> keep_originals(Stage& stage, const Baseline& baseline);
/// For the changes that wait, notes what the host has now, so that the user's later edits can be merged.
void keep_bases(Stage& stage);

struct Reconciled {
  std::vector<std::string> merged;  ///< As `Stage::shown_path` gives them.
  std::vector<std::string> warnings;
};
/// Restates each due change that can be settled as one from the host's present version, and saves the
/// journal. A change that could not move anyway is left as it is.
Result<Reconciled> reconcile(Stage& stage);

/// Restates each reverting change of a live run whose file the user has edited since, so that the edit stays.
Result<Reconciled> reconcile_undo(Stage& stage);

/// Makes the host's present file the one that a change expects to replace.
Status accept_host_version(const Stage& stage, Change& change);

}  // namespace cofferdam::workspace
