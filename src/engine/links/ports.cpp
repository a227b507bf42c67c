#include "engine/links/ports.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include "net/sockets.hpp"

namespace cofferdam::engine {

Result<Fd> listen_inside(Result<Fd> made, const std::string& address, std::uint16_t port) {
  Fd socket = TRY(std::move(made));
  const auto parsed = net::SocketAddress::numeric(address, port);
  if (!parsed || parsed->family() != AF_INET) return bad_input("only IPv4 is published inside a sandbox");
  TRY(net::listen_with(socket.get(), *parsed));
  return socket;
}

Result<std::unique_ptr<Ports>> Ports::bind(const std::vector<PortBinding>& wanted, Parent* parent) {
  auto ports = std::make_unique<Ports>();
  for (PortBinding binding : wanted) {
    auto listener = parent == nullptr ? net::listen_on({binding.address, binding.outside})
                                      : listen_inside(parent->ask_for(run::engine_link::OpenSocket()),
                                                      binding.address, binding.outside);
    if (!listener) {
      // Clients look for Docker's words.
      return fail(
          "Bind for {}:{} failed: {}", binding.address, binding.outside,
          listener.error().code == EADDRINUSE ? "port is already allocated" : listener.error().message);
    }
    TRY(set_nonblocking(listener->get()));
    binding.outside = TRY(net::local_address(listener->get())).port();
    ports->bound_.push_back(std::move(binding));
    ports->listeners_.push_back(*std::move(listener));
  }
  return ports;
}

Ports::~Ports() {
  for (const Fd& listener : listeners_) shutdown(listener.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void Ports::start(Switchboard& switchboard, const Switchboard::Place& place) {
  if (!listeners_.empty())
    thread_ = std::thread([this, &switchboard, &place] { accept_clients(switchboard, place); });
}

void Ports::accept_clients(Switchboard& switchboard, const Switchboard::Place& place) const {
  std::vector<pollfd> watched;
  watched.reserve(listeners_.size());
  for (const Fd& listener : listeners_) watched.push_back({listener.get(), POLLIN, 0});
  for (;;) {
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    for (std::size_t index = 0; index < watched.size(); ++index) {
      if ((watched[index].revents & POLLHUP) != 0) return;
      if (watched[index].revents == 0) continue;
      const Fd client(accept4(watched[index].fd, nullptr, nullptr, SOCK_CLOEXEC));
      if (!client) {
        if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(Millis(50));
        continue;
      }
      const int on = 1;
      setsockopt(client.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      (void)switchboard.put_through(place, client, bound_[index].inside);
    }
  }
}

}  // namespace cofferdam::engine
