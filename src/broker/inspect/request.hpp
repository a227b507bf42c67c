// A request in the one form that is both judged and sent. Pure.
#pragma once

#include <string>
#include <string_view>

#include <algorithm>
#include "broker/io/stream.hpp"
#include "broker/state/recall.hpp"
#include "broker/terms/options.hpp"
#include "broker/terms/refusal.hpp"
#include "policy/routes/table.hpp"

namespace cofferdam::broker {

/// How a client came in.
struct Entrance {
  Listener listener;          ///< Its host is empty at the front door.
  std::string server_name;    ///< The host whose certificate the client was shown; empty without TLS.
  bool is_open_door = false;  ///< It is the front door, and serves any host.

  /// The routed host that a client means by `name` here; nothing if this listener does not serve it.
  [[nodiscard]] std::optional<std::string> host_for(const policy::Host& name) const;
};

struct Request {
  policy::Destination destination;
  std::string method;
  policy::RequestTarget target;
  net::HttpHeaders headers;  ///< Without those that belong to one connection.
  std::optional<std::uint64_t> length;
  bool has_body = false;
  bool websocket = false;
  std::optional<Referral> referral;   ///< If an earlier response handed out its address.
  const NodeIds* node_ids = nullptr;  ///< Those that earlier responses showed.
};

/// Fills `request` as far as it gets, so that a refusal can be recorded with what is known.
Judged<void> normalise(Head head, const Entrance& entrance, Request& request);

/// Removes the headers that belong to one connection, and those that `Connection` names.
void strip_connection_headers(net::HttpHeaders& headers);
/// Compares as servers do that take "_" for "-". `name` is in lower case.
inline bool is_header(std::string_view written, std::string_view name) {
  return written.size() == name.size() && std::ranges::equal(written, name, [](char left, char right) {
           return (left >= 'A' && left <= 'Z' ? left + ('a' - 'A') : left == '_' ? '-' : left) == right;
         });
}
/// Whether a comma-separated header holds `token`.
bool lists_token(std::string_view value, std::string_view token);

/// The decoded names and values, in order.
std::vector<std::pair<std::string, std::string>> query_parameters(std::string_view query);

}  // namespace cofferdam::broker
