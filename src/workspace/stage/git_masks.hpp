// A hidden file is empty inside, and a hidden folder is too. So that git takes neither for a change, their
// entries in the index have the skip-worktree mark for the length of the run.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// Before the overlay is mounted. A staged run gets an index of its own; a live one shares the host's.
/// Returns the `hidden` paths that lie in a checkout, each from the top of it.
Result<std::vector<std::string>> mask_hidden_paths(Stage& stage, const std::vector<std::string>& hidden);

/// Removes each marked index that a staged run has left alone, so that it is no change.
void drop_untouched_masks(const Stage& stage);

/// Takes the marks off. Returns, by the path of its index, a hidden file that git removed or emptied all the
/// same.
Result<std::map<std::string, std::string>> unmask_hidden_paths(const Stage& stage);

/// The same for a live run's copy of the index at the absolute path `index`, if the stage has it in `slot`.
Status unmask_copy(const Stage& stage, const std::string& index, const std::string& slot);

}  // namespace cofferdam::workspace
