// What the gate's probes look at and try, from inside.
#pragma once

#include <vector>

#include "base/os/fd.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::guest {

/// For a child that is about to end: it lowers its own limits.
protocol::Observations observe(const protocol::Probe& probe, const protocol::Greet& terms);

/// Returns the sockets on which an answer is due.
std::vector<Fd> send_attempts(const std::vector<protocol::Attempt>& attempts);
/// Notes the interfaces, and waits for those answers.
void observe_network(const std::vector<Fd>& waiting, protocol::Observations& seen);

}  // namespace cofferdam::sandbox::guest
