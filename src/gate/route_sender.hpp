// Sends the route gate's requests from inside the sandbox. Orders and replies cross as JSON.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/net.hpp"
#include "gate/route_request.hpp"

namespace cofferdam::gate {

/// Requests for one listener of the broker.
struct RouteOrder {
  HostPort listener;
  std::string tls_name;              ///< Empty for no TLS.
  std::vector<RawRequest> requests;  ///< One with no method is a bare connection.
  Millis timeout{};

  [[nodiscard]] Json to_json() const;
};

struct RouteReply {
  int status = 0;     ///< 0 if there was none.
  bool sunk = false;  ///< The sink answered.
  std::string note;   ///< The broker's code for its refusal, or why there was no reply.

  static RouteReply from_json(const Json& json);
};

/// Takes a list of orders, and gives a list of replies for each. Listeners are served side by side, and a
/// connection is used for as long as the broker keeps it, since this precedes every run.
Json send_route_orders(const Json& orders);

}  // namespace cofferdam::gate
