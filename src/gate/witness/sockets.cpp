#include "gate/witness/sockets.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/un.h>
#include <unistd.h>

#include <memory>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "gate/witness/wire.hpp"

namespace cofferdam::gate {
namespace {

Result<Fd> bind_witness_socket(const net::SocketAddress& address, int type) {
  Fd bound(::socket(address.family(), type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  // Not for UDP, where it would let another listener take datagrams that we then swear never came.
  if (bound && type == SOCK_STREAM) ::setsockopt(bound.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bound && address.family() == AF_INET6)
    ::setsockopt(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  if (!bound || ::bind(bound.get(), address.get(), address.size()) != 0 ||
      (type == SOCK_STREAM && ::listen(bound.get(), SOMAXCONN) != 0)) {
    return fail_errno("cannot listen on {} ({})", address.text(), type == SOCK_STREAM ? "TCP" : "UDP");
  }
  return bound;
}

Result<sockaddr_un> unix_socket_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return bad_input("the socket's path {} is too long; choose a shorter one", printable(path));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

}  // namespace

Result<WitnessPort> bind_witness_port(const net::SocketAddress& address) {
  for (int tries_left = address.port() == 0 ? 20 : 1;;) {
    Fd stream = TRY(bind_witness_socket(address, SOCK_STREAM));
    net::SocketAddress bound = TRY(net::local_address(stream.get()));
    auto datagrams = bind_witness_socket(bound, SOCK_DGRAM);
    if (datagrams) return WitnessPort{bound, std::move(stream), std::move(*datagrams)};
    if (--tries_left == 0) return Failure(datagrams.error());
  }
}

Result<Fd> listen_for_questions(const std::string& place) {
  if (!place.contains('/')) return net::listen_on(TRY(net::HostPort::parse(place)));
  sockaddr_un address = TRY(unix_socket_address(place));
  auto old = status_of(place);
  if (old && S_ISSOCK(old->st_mode)) {
    auto listening = connect_unix_socket(place);
    if (!listening && listening.error().code == ECONNREFUSED) ::unlink(place.c_str());
  }
  Fd listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // Open to all: a sandbox's user is seldom ours, and an answer tells only about values that the asker made.
  if (!listener || ::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::chmod(place.c_str(), 0666) != 0 || ::listen(listener.get(), SOMAXCONN) != 0) {
    return fail_errno("cannot listen on {}", printable(place));
  }
  return listener;
}

Result<Fd> connect_for_question(const std::string& place, Millis timeout) {
  if (place.contains('/')) return connect_unix_socket(place);
  return net::connect_to(TRY(net::HostPort::parse(place, witness_port)), timeout);
}

Result<Fd> connect_unix_socket(const std::string& path) {
  sockaddr_un address = TRY(unix_socket_address(path));
  Fd connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!connection ||
      ::connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return fail_errno("cannot connect to {}", printable(path));
  }
  TRY(set_nonblocking(connection.get(), false));
  return connection;
}

Result<std::vector<net::SocketAddress>> interface_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return fail_errno("cannot list the network interfaces");
  std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<net::SocketAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    bool ipv6 = entry->ifa_addr->sa_family == AF_INET6;
    if (!ipv6 && entry->ifa_addr->sa_family != AF_INET) continue;
    if (ipv6 && IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<sockaddr_in6*>(entry->ifa_addr)->sin6_addr)) continue;
    auto address =
        net::SocketAddress::from(entry->ifa_addr, ipv6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in));
    if (address) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace cofferdam::gate
