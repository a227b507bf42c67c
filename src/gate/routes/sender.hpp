// Sends the route gate's requests to the broker, over connections that were made inside the sandbox.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "gate/routes/request.hpp"
#include "net/sockets.hpp"
#include "net/tls/stream.hpp"

namespace cofferdam::gate {

/// Requests for one listener of the broker.
struct RouteOrder {
  net::HostPort listener;
  std::string tls_name;              ///< Empty for no TLS.
  std::vector<RawRequest> requests;  ///< One with no method is a bare connection.
  Millis timeout{};
};

struct RouteReply {
  int status = 0;      ///< 0 if there was none.
  bool sunk = false;   ///< The sink answered.
  std::string note;    ///< The broker's code for its refusal, or why there was no reply.
  std::string scopes;  ///< Of the route's token, if its issuer states them in X-OAuth-Scopes.
};

/// Connects from inside. Called from several threads.
using RouteDialer = std::function<Result<Fd>(const RouteOrder&)>;

/// What `orders` need for TLS. It takes a while to make.
Result<net::TlsContext> tls_for(const std::vector<RouteOrder>& orders);

/// Takes a list of orders, and gives a list of replies for each. Listeners are served side by side, and a
/// connection is used for as long as the broker keeps it, since this precedes every run.
std::vector<std::vector<RouteReply>> send_route_orders(
    const std::vector<RouteOrder>& orders, const RouteDialer& dial,
    const std::optional<net::TlsContext>& ready = std::nullopt);

}  // namespace cofferdam::gate
