// System calls that wait for an answer from another process: seccomp's notifications. The guest answers some,
// and the mediator of a live workspace others. A process can have one listener at most.
#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>
#include <optional>
#include <string>
#include "base/os/fd.hpp"

namespace cofferdam::sandbox::protocol {

enum class Reported {
  renames,  ///< And the starts of programs.
  writes,   ///< All that can change a file by its path or a read-only descriptor, and those starts.
};

/// Makes those calls of this process, and of all that it starts, wait for an answer on the returned
/// descriptor.
Result<Fd> report_calls(Reported calls);

/// Why `report_calls` would fail in a sandbox that this process starts. It may fork.
Status check_reporting(Reported calls);

/// Copies from a caller's memory. False unless all of it could be read.
bool read_callers_bytes(pid_t caller, std::uint64_t address, void* into, std::size_t size);
/// Nothing if it cannot be read, or is longer than a path may be.
std::optional<std::string> read_callers_text(pid_t caller, std::uint64_t address);

/// Ends a call with an errno, or with success for 0.
void answer_call(int listener, std::uint64_t id, int error);
/// Lets the kernel carry a call out.
void pass_call(int listener, std::uint64_t id);

}  // namespace cofferdam::sandbox::protocol
