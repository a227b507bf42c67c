// What the gate's probes look at and try, from inside.
#pragma once

#include <vector>

#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::guest {

/// For a child that is about to end: it lowers its own limits.
protocol::Observations observe(const protocol::Probe& probe, const protocol::Greet& terms);

/// Sends each, waits for the answers that are due, and notes the interfaces.
void attempt_network(const std::vector<protocol::Attempt>& attempts, protocol::Observations& seen);

}  // namespace cofferdam::sandbox::guest
