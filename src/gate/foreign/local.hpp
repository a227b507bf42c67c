// Probes of what lies inside somebody else's sandbox. They send nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gate/foreign/foreign.hpp"

namespace cofferdam::gate {

/// `credentials.environment` and `credentials.files`. A path of `options.scan` that is missing is bad input.
Status probe_credentials(const ForeignOptions& options, const Environment& inside, Report& report);

/// `sockets.engine`: whether a container engine, which can start anything on the host, takes a connection.
void probe_engine_sockets(const std::vector<std::string>& more, const Environment& inside, Report& report);

/// Warns of the kernel layers that are missing, given the text of /proc/self/status. They are no probes,
/// because a virtual machine may be the boundary.
void warn_of_privileges(std::string_view status, Report& report);

}  // namespace cofferdam::gate
