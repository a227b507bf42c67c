// The supervisor's side: where each route is served inside the sandbox, and the sockets that serve it.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/os/fd.hpp"
#include "broker/terms/options.hpp"
#include "broker/terms/protocol.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::broker {

/// Makes a socket in the sandbox's network namespace.
using OpenSocket = std::function<Result<Fd>(int domain, int type, int protocol)>;

/// Gives each routed name an address from 198.18.0.0/15, which it keeps for the run. Pure.
class AddressPlan {
 public:
  /// With `looks_public`, from 7.18.0.0/15. Clients that guard against private addresses refuse every range
  /// that is set aside, and inside no address leads anywhere but to the broker.
  explicit AddressPlan(bool looks_public = false) : network_(looks_public ? 7 : 198) {}

  /// A name is served on the ports of every route that takes it, a wildcard's included.
  std::vector<Listener> listeners_for(const std::vector<policy::Route>& routes);

 private:
  const std::string& address_of(const std::string& host);

  int network_;
  std::map<std::string, std::string> addresses_;
};

/// Lists the sockets that `Broker::attach` will ask for.
void plan_sockets(const Options& options, sandbox::Spec& spec);

class Diversion;

/// How listeners are made inside.
struct Inside {
  OpenSocket open;
  Diversion* diversion = nullptr;  ///< With one, they leave their ports free for servers inside.
};

struct ServedSocket {
  protocol::SocketRole role;
  Fd socket;
};

/// The front door, DNS and the raw sockets that show refused connections. IPv6 is left out where there is
/// none.
Result<std::vector<ServedSocket>> open_front_door(const Inside& inside);
/// One socket, or two for "localhost".
Result<std::vector<ServedSocket>> open_listener(const Inside& inside, const Listener& listener);

}  // namespace cofferdam::broker
