// Moves the text of a memory file between a tree and the store of labels.
#pragma once

#include <string>

#include "memory/memory.hpp"
#include "storage/tree.hpp"

namespace cofferdam::memory {

/// Stores what is at `path` for a label, and returns its key; empty if no file or link is there.
Result<std::string> keep_memory_text(const MemoryLabels& store, storage::Tree& tree, const std::string& path);
/// Puts a stored text at `path` in one step, or removes the file if `key` is empty.
Status place_memory_text(const MemoryLabels& store, storage::Tree& tree, const std::string& path,
                         const std::string& key, bool is_link);

}  // namespace cofferdam::memory
