// The tasks that serve the sockets which the supervisor opened inside the sandbox.
#pragma once

#include <memory>

#include "broker/state/hub.hpp"

namespace cofferdam::broker {

/// Accepts the connections to a route's port, to the front door, or to DNS over TCP.
class Acceptor final : public Task {
 public:
  Acceptor(Hub& hub, Fd socket, Listener served)
      : Task(hub.loop), listener(std::move(served)), hub_(hub), watch_(hub.loop, std::move(socket), *this) {}
  [[nodiscard]] bool is_service() const override { return true; }
  /// Closes the connections that wait to be accepted.
  void discard_waiting();

  Listener listener;

 private:
  void run() override;

  Hub& hub_;
  Watch watch_;
};

/// The address of a routed name inside; empty for any other name. `name` is as a client wrote it.
std::string address_inside(const std::vector<Listener>& listeners, std::string_view name);

/// DNS is answered here: no query ever leaves.
void serve_dns_datagrams(Hub& hub, Fd socket, std::string address);
void serve_dns_stream(Hub& hub, Fd socket, std::string address);

/// Records the connections that the sandbox's kernel refuses, from a raw socket of `protocol`.
void watch_refusals(Hub& hub, Fd socket, int protocol);
/// Makes a raw socket take only the packets that `watch_refusals` reads.
Status filter_refusals(int socket, int family, int protocol);

/// Carries the bytes of a published port.
void join_sockets(Hub& hub, Fd outside, Fd inside);

}  // namespace cofferdam::broker
