#include <sys/socket.h>

#include "broker/http/relay.hpp"
#include "broker/inside/clients.hpp"
#include "broker/inside/services.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

constexpr int accepts_in_a_run = 32;
constexpr Millis accept_retry{50};

}  // namespace

void Acceptor::discard_waiting() {
  while (Fd(accept4(watch_.fd(), nullptr, nullptr, SOCK_CLOEXEC))) {
  }
}

void Acceptor::run() {
  clear_timer();
  for (int count = 0; count < accepts_in_a_run; ++count) {
    Fd socket(accept4(watch_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      // Descriptors may have run out, and no event will say when one is free again.
      if (errno != EAGAIN) set_timer(accept_retry);
      return;
    }
    if (hub_.connections >= limits::connections) {
      hub_.note_refused("tcp", {listener.address, listener.port}, listener.host,
                        fmt::format("more than {} connections are open", limits::connections));
    } else if (listener.host.empty() && listener.port == dns_port) {
      serve_dns_stream(hub_, std::move(socket), listener.address);
    } else {
      greet_client(hub_, std::move(socket), listener);
    }
  }
  wake();
}

void join_sockets(Hub& hub, Fd outside, Fd inside) {
  if (hub.connections >= limits::connections) return;
  const auto stream = std::make_shared<Stream>();
  // The journal only stands in as the owner until each relay has taken its socket.
  start_relay(hub.loop, std::make_unique<Socket>(hub.loop, std::move(outside), hub.journal), stream,
              End::client, Share(hub.connections));
  start_relay(hub.loop, std::make_unique<Socket>(hub.loop, std::move(inside), hub.journal), stream,
              End::server);
}

}  // namespace cofferdam::broker
