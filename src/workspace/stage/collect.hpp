// Turns what an overlay recorded into a list of changes. It looks at the host only where the run wrote.
#pragma once

#include <cstdint>
#include <vector>

#include "storage/tree.hpp"
#include "workspace/stage/change.hpp"

namespace cofferdam::workspace {

/// In order of path, each removal before the addition that replaces it. A removed folder gives a change for
/// each thing in it. `started` is when the run began, in nanoseconds.
Result<std::vector<Change>> collect_changes(storage::Tree& upper, storage::Tree& host, std::int64_t started);

/// The time for `started`.
std::int64_t start_of_run();
/// Files are stamped by a clock that lags. Returns once any write would be stamped later than `started`.
void await_file_clock(std::int64_t started);
bool changed_since(const storage::Node& node, std::int64_t started);

}  // namespace cofferdam::workspace
