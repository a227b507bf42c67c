// Sockets and FIFOs in a bound folder lead to processes on the host, even through a read-only mount.
#pragma once

#include <string>
#include <vector>

#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// Whether a mount shows the host's own files, other than the system's. An overlay does not: it has its own.
bool exposes_host_sockets(const Mount& mount);

/// The paths inside of those that exist now. Programs' installations are searched only where Landlock is too
/// old to refuse a connection.
std::vector<std::string> find_host_sockets(const Spec& spec, int landlock_abi);

}  // namespace cofferdam::sandbox
