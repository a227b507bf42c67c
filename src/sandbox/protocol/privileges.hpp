// Giving up privileges. Each of these holds for the process and all that it starts, and cannot be undone.
#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace cofferdam::sandbox {

/// All but those in the mask `kept`, which pass to the next program whoever runs it.
Status drop_capabilities(std::uint64_t kept = 0);
Status forbid_new_privileges();
/// The allow list of filters/main.cpp.
Status apply_seccomp();
/// No process can change the processors on which it runs.
Status fix_affinity();
/// A `write` of no bytes returns at once. On a terminal of Debian 12's gVisor it would wait for ever.
Status skip_empty_writes();

}  // namespace cofferdam::sandbox
