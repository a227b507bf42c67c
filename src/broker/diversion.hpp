// Steers connections inside a sandbox to listeners that are bound elsewhere, with nftables' `tproxy`. A
// listener on one address's port 80 would keep a server inside from taking port 80 of every address, and no
// listener can be bound to every port of a peer.
#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "net/sockets.hpp"

namespace cofferdam::broker {

/// Not thread-safe. The supervisor may do this because it owns the sandbox's network; nothing inside can.
class Diversion {
 public:
  /// Takes a NETLINK_NETFILTER socket of the sandbox's network.
  static Result<Diversion> open(Fd netlink);

  /// Makes `socket` a listener that gets the connections to `address`, and leaves that port free.
  Status listen_for(int socket, const net::SocketAddress& address);
  /// Makes `socket` a listener that gets the first packet of every connection to a peer of `own`. With
  /// `borrows_routes`, also those to the addresses of routes.
  Status listen_for_peers(int socket, const net::SocketAddress& own, bool borrows_routes);

 private:
  explicit Diversion(Fd netlink) : netlink_(std::move(netlink)) {}
  Result<net::SocketAddress> listen_aside(int socket, int family);
  [[nodiscard]] Status commit(const std::string& messages) const;

  Fd netlink_;
  std::uint32_t listeners_ = 0;
};

}  // namespace cofferdam::broker
