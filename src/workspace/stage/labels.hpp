// Labels on the memory files of a workspace. While a change waits, its stage is its label; the store gets one
// just before the change reaches the host.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "memory/memory.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// Whether a change is a memory file that a tainted run wrote.
bool needs_label(const Stage& stage, const Change& change);
/// The label of such a change while it waits. It has no texts.
memory::Label staged_label(const Stage& stage, const Change& change);
/// Stores a label for each such change that is due.
Status label_due_memory(const Stage& stage);
/// Takes back this stage's labels where its change is not on the host and the reviewed version is.
Status unlabel_unapplied_memory(const Stage& stage);

/// The labels on files that a run in `workspace` could read.
Result<std::vector<memory::Label>> labels_in_view(const memory::MemoryLabels& store,
                                                  const std::string& workspace);
/// Moves the labels of renamed files after them, by inode or by content, and those of `workspace` if it was
/// itself renamed. A label whose file is not found stays where it is.
Status follow_renames(const memory::MemoryLabels& store, const std::string& workspace);

}  // namespace cofferdam::workspace
