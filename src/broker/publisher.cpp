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

Result<std::unique_ptr<Publisher>> Publisher::bind(const std::vector<std::uint16_t>& ports) {
  auto publisher = std::make_unique<Publisher>();
  publisher->stop_ = TRY(make_pipe());
  for (const std::uint16_t port : ports) {
    auto listener = net::listen_on({"127.0.0.1", port});
    if (!listener) {
      return bad_input("cannot publish port {}: {}. Free it, or change `publish` in [network]", port,
                       listener.error().message);
    }
    TRY(set_nonblocking(listener->get()));
    publisher->ports_.push_back({port, *std::move(listener)});
  }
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
  std::vector<pollfd> watched;
  watched.reserve(ports_.size() + 1);
  for (const Port& port : ports_) watched.push_back({port.listener.get(), POLLIN, 0});
  watched.push_back({stop_.read.get(), POLLIN, 0});
  while (watched.back().revents == 0) {
    poll(watched.data(), watched.size(), -1);
    for (const Port& port : ports_) {
      const Fd outside(accept4(port.listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      const Fd inside = outside ? connect_inside(open_inside, port.number) : Fd();
      if (!inside) continue;
      const int on = 1;
      for (const Fd* socket : {&outside, &inside})
        setsockopt(socket->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      // A broker that has gone stops the run by itself.
      (void)broker.join(outside, inside);
    }
  }
}

}  // namespace cofferdam::broker
