// Connections from a container to its peers, on any TCP port.
//
// The kernel steers the first packet of each to one listener, whose filter drops it, and shows it on a raw
// socket. The broker asks the engine to dial the peer. If the peer accepts, the broker sends the packet again
// with a mark that the filter passes, and relays the connection; if not, it sends a reset. So `connect` fails
// or succeeds as it would on a real network, which the scripts that wait for a port depend on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/state/hub.hpp"

namespace cofferdam::broker {

/// Takes the raw socket, the listener, and the channel to the engine.
Status serve_peers(Hub& hub, const std::string& own_address, std::vector<Fd>& descriptors);

/// The addresses that the engine has given a name. `name` is as a client wrote it.
std::vector<std::string> addresses_of_peer(const Hub& hub, std::string_view name);

}  // namespace cofferdam::broker
