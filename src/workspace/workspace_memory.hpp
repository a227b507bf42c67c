// Labels on the memory files of a workspace. While a change waits, its stage is its label; the store gets one
// just before the change reaches the host.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "workspace/memory.hpp"
#include "workspace/stage.hpp"

namespace cofferdam::workspace {

/// Whether a change is a memory file that a tainted run wrote.
bool needs_label(const Stage& stage, const Change& change);
/// The label of such a change while it waits. It has no texts.
Label staged_label(const Stage& stage, const Change& change);
/// Stores a label for each such change that is due.
Status label_due_memory(const Stage& stage);
/// Takes back this stage's labels where its change is not on the host and the reviewed version is.
Status unlabel_unapplied_memory(const Stage& stage);

/// The labels on files that a run in `workspace` could read.
Result<std::vector<Label>> labels_in_view(const MemoryLabels& store, const std::string& workspace);
/// Moves the labels of renamed files after them, by inode or by content, and those of `workspace` if it was
/// itself renamed. A label whose file is not found stays where it is.
Status follow_renames(const MemoryLabels& store, const std::string& workspace);

/// Stores what is at `path` for a label, and returns its key; empty if no file or link is there.
Result<std::string> keep_memory_text(const MemoryLabels& store, Tree& tree, const std::string& path);
/// Puts a stored text at `path` in one step, or removes the file if `key` is empty.
Status place_memory_text(const MemoryLabels& store, Tree& tree, const std::string& path,
                         const std::string& key, bool is_link);

}  // namespace cofferdam::workspace
