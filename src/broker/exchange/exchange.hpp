// The tasks that stand between a client's stream and an upstream's. Nothing crosses the broker but through
// one.
#pragma once

#include <memory>

#include "broker/inspect/request.hpp"
#include "broker/io/stream.hpp"
#include "broker/state/hub.hpp"

namespace cofferdam::broker {

/// Serves a request of any version of HTTP: judges it, records it, adds the credential, and carries both
/// bodies. `stream` has a request head.
void start_exchange(Hub& hub, std::shared_ptr<Stream> stream, const Entrance& entrance);

/// Serves a connection to a raw TCP route, whose bytes are counted and not inspected.
void start_tunnel(Hub& hub, std::shared_ptr<Stream> stream, const Listener& listener);

}  // namespace cofferdam::broker
