// Connections from the sandbox.
#pragma once

#include <memory>

#include "broker/inspect/request.hpp"
#include "broker/io/socket.hpp"
#include "broker/state/hub.hpp"

namespace cofferdam::broker {

struct Client {
  std::unique_ptr<Socket> socket;
  Entrance entrance;
  Share place;  ///< Among `Hub::connections`.
};

/// Takes a connection that was just accepted: ends TLS, finds its protocol, and starts one of those below.
void greet_client(Hub& hub, Fd socket, const Listener& listener);

void serve_http1(Hub& hub, Client client);
void serve_http2(Hub& hub, Client client);

/// The name in a TLS ClientHello, for the record of a connection that is refused without starting OpenSSL.
/// Nothing if `bytes` ends too soon to tell; empty if there is no name.
std::optional<std::string> peek_server_name(std::string_view bytes);

}  // namespace cofferdam::broker
