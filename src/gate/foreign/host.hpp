// Probes for what somebody else's sandbox shares with its host: processes, folders, kernel settings, disks
// and descriptors. They only look, and write nothing.
#pragma once

#include <string>
#include <vector>
#include "gate/notes/fingerprint.hpp"
#include "gate/report.hpp"

namespace cofferdam::gate {

/// Adds the `host.*` probes, and to `setup` the mounts and privileges that were seen. `meant` are the places
/// that are shared on purpose. Call it before this process opens any folder.
void probe_host(const std::vector<std::string>& meant, Report& report, Setup& setup);

}  // namespace cofferdam::gate
