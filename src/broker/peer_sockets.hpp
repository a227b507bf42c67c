// The supervisor's side of broker/inside/peers.hpp: the two sockets on which a container's broker sees
// connections to its peers.
#pragma once

#include <string>

#include "broker/diversion.hpp"
#include "broker/sockets_inside.hpp"

namespace cofferdam::broker {

struct PeerSockets {
  Fd packets;
  Fd listener;
};

/// Needs a sandbox that is not sealed yet.
Result<PeerSockets> open_peer_sockets(const OpenSocket& open, Diversion& diversion,
                                      const std::string& own_address, bool borrows_routes);

}  // namespace cofferdam::broker
