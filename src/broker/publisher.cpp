#include "broker/publisher.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

namespace cofferdam::broker {
namespace {

/// A dev server may listen on either address of "localhost".
Fd connect_inside(const OpenSocket& open_inside, std::uint16_t port) {
  // Only a server whose queue is full makes a connection on loopback wait.
  const timeval patience{.tv_sec = 2};
  for (const char* host : {"127.0.0.1", "::1"}) {
    const auto address = net::SocketAddress::numeric(host, port);
    auto socket = open_inside(address->family(), SOCK_STREAM, 0);
    if (!socket) continue;
    setsockopt(socket->get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(socket->get(), address->get(), address->size()) == 0) return *std::move(socket);
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Publisher>> Publisher::bind(std::uint16_t port) {
  auto listener = net::listen_on({"127.0.0.1", port});
  if (!listener && listener.error().code == EADDRINUSE) listener = net::listen_on({"127.0.0.1", 0});
  if (!listener) return bad_input("cannot publish port {}: {}", port, listener.error().message);
  TRY(set_nonblocking(listener->get()));
  auto publisher = std::make_unique<Publisher>();
  publisher->stop_ = TRY(make_pipe());
  publisher->port_ = port;
  publisher->host_port_ = TRY(net::local_address(listener->get())).port();
  publisher->listener_ = *std::move(listener);
  return publisher;
}

Publisher::~Publisher() {
  if (!thread_.joinable()) return;
  (void)write_all(stop_.write.get(), "x");
  thread_.join();
}

void Publisher::start(Broker& broker, OpenSocket open_inside) {
  thread_ = std::thread([this, &broker, open = std::move(open_inside)] { accept_all(broker, open); });
}

void Publisher::accept_all(Broker& broker, const OpenSocket& open_inside) const {
  pollfd watched[] = {{listener_.get(), POLLIN, 0}, {stop_.read.get(), POLLIN, 0}};
  while (watched[1].revents == 0) {
    poll(watched, 2, -1);
    const Fd outside(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const Fd inside = outside ? connect_inside(open_inside, port_) : Fd();
    if (!inside) continue;
    const int on = 1;
    for (const Fd* socket : {&outside, &inside})
      setsockopt(socket->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    // A broker that has gone stops the run by itself.
    (void)broker.join(outside, inside);
  }
}

}  // namespace cofferdam::broker
