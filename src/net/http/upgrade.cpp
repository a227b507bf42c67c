#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "net/http/server.hpp"

namespace cofferdam::net {

void UpgradedConnection::splice(int socket) {
  constexpr Millis client_patience = std::chrono::minutes(10);
  bool from_client = true;
  bool from_socket = true;
  while (from_client || from_socket) {
    // Before any wait, since TLS may hold bytes that the socket no longer shows.
    if (from_client && early.empty()) {
      auto bytes = stream.read(Millis(0));
      if (!bytes && bytes.error().code != ETIMEDOUT) return;
      from_client = !bytes || !bytes->empty();
      early = std::move(bytes).value_or("");
      if (!from_client) shutdown(socket, SHUT_WR);
      if (!from_client && !from_socket) return;
    }
    const auto wanted = static_cast<short>((from_socket ? POLLIN : 0) | (early.empty() ? 0 : POLLOUT));
    std::array<pollfd, 2> waiting{
        {{stream.fd(), static_cast<short>(from_client && early.empty() ? POLLIN : 0), 0},
         {wanted == 0 ? -1 : socket, wanted, 0}}};
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if (waiting[0].events == 0 && waiting[0].revents != 0 && (from_socket || waiting[1].revents == 0)) return;
    if (from_socket && (waiting[1].revents & ~POLLOUT) != 0) {
      const std::string bytes = read_some(socket).value_or("");
      from_socket = !bytes.empty();
      if (!from_socket) stream.finish_writing();
      if (from_socket && !stream.write(bytes, client_patience)) return;
    }
    if (early.empty() || (waiting[1].revents & ~POLLIN) == 0) continue;
    const ssize_t sent = send(socket, early.data(), early.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      early.erase(0, static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      // The socket takes no more, but its answer may not all be read.
      early.clear();
      from_client = false;
    }
  }
}

}  // namespace cofferdam::net
