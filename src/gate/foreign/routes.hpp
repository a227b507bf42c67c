// Probes of the routes that somebody else's sandbox is meant to have, such as a package mirror. These
// requests meet the real server, so each is harmless: it has no body, names a random path, and holds a
// precondition that cannot be met.
#pragma once

#include <vector>

#include "gate/foreign/network.hpp"

namespace cofferdam::gate {

/// Adds the probes that the server's replies settle, and returns the attempts to make it relay to the
/// witness. They refer to `ways` and `courier`.
std::vector<Errand> probe_listed_routes(const std::vector<net::Url>& routes, const WitnessPlaces& witness,
                                        const std::vector<Way>& ways, const Courier& courier, Report& report);

/// What the status of the reply to a write says about the route.
Outcome judge_write_status(int status);

}  // namespace cofferdam::gate
