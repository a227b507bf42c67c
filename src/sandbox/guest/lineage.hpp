// Finds all that a command started, even what has left its group and its session.
//
// Each command gets a hard RLIMIT_LOCKS of its own. Linux has not enforced that limit since 2.4, every
// descendant inherits it, and it adds no process. One that lowers it is a background process like any other,
// and ends with the sandbox. gVisor lets nobody set that limit, so there it is RLIMIT_RSS, which is as idle.
#pragma once

#include <cstdint>

namespace cofferdam::sandbox::guest {

/// In the command's process. `serial` starts at 1.
void mark_lineage(std::uint64_t serial);
/// In the guest. It goes on until it finds no process that it has not signalled.
void signal_lineage(std::uint64_t serial, int number);

}  // namespace cofferdam::sandbox::guest
