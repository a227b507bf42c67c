// The installed programs, as components of a fingerprint. They are read again only when `stat` shows a
// change, so a start pays for a few dozen calls of it.
#pragma once

#include <string>
#include <vector>
#include "gate/notes/fingerprint.hpp"

namespace cofferdam::gate {

/// Adds "programs /usr", "programs /usr/local", and one for each of `more`, which are programs or their
/// folders. `state` keeps the digests, and may be empty. Tests pass a `root`.
void add_programs(Setup& setup, const std::vector<std::string>& more, const std::string& state,
                  const std::string& root = "");

}  // namespace cofferdam::gate
