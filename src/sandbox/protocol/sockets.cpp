#include "sandbox/protocol/sockets.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

namespace cofferdam::sandbox::protocol {
namespace {

template <class Call>
Result<Fd> with_unix_address(const std::string& name, Call call) {
  Fd made(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                           name.copy(address.sun_path, sizeof address.sun_path));
  if (!made || call(made.get(), reinterpret_cast<sockaddr*>(&address), size) != 0)
    return fail_errno("a Unix socket");
  return made;
}

}  // namespace

Result<Fd> open_socket(const OpenSocket& kind) {
  Fd made(socket(kind.domain, kind.type | SOCK_CLOEXEC, kind.protocol));
  if (!made) return fail_errno("cannot open a socket in the sandbox");
  let_bind_freely(made.get(), kind.domain);
  return made;
}

void let_bind_freely(int socket, int domain) {
  const int on = 1;
  if (domain == AF_INET6) setsockopt(socket, IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof on);
}

Result<Fd> listen_unix(const std::string& name) {
  Fd listener = TRY(with_unix_address(name, bind));
  if (listen(listener.get(), 8) != 0) return fail_errno("a Unix socket");
  return listener;
}

Result<Fd> dial_unix(const std::string& name) {
  return with_unix_address(name, connect);
}

Status connect_unix(const std::string& name) {
  TRY(dial_unix(name));
  return {};
}

}  // namespace cofferdam::sandbox::protocol
