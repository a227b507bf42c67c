#include "net/sockets.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/text/text.hpp"

namespace cofferdam::net {
namespace {

bool is_host_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_';
}

const sockaddr_in& as_ipv4(const SocketAddress& address) {
  return *reinterpret_cast<const sockaddr_in*>(address.get());
}

const sockaddr_in6& as_ipv6(const SocketAddress& address) {
  return *reinterpret_cast<const sockaddr_in6*>(address.get());
}

Result<SocketAddress> address_of_socket(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket, raw, &size) != 0) return fail_errno("cannot read a socket's address");
  const auto address = SocketAddress::from(raw, size);
  if (!address) return fail("the socket has no IP address");
  return *address;
}

/// The errno of a connection that is in progress; 0 once it stands.
int await_connection(int socket, Millis timeout) {
  const Deadline deadline(timeout);
  pollfd waiting{socket, POLLOUT, 0};
  int ready = 0;
  do {
    ready = poll(&waiting, 1, static_cast<int>(std::min<Millis::rep>(deadline.remaining().count(), 1 << 30)));
  } while (ready < 0 && errno == EINTR);
  if (ready <= 0) return ready == 0 ? ETIMEDOUT : errno;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

}  // namespace

Result<HostPort> HostPort::parse(std::string_view text, std::optional<std::uint16_t> usual_port) {
  const bool bracketed = text.starts_with('[');
  const std::size_t host_end = bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  const auto malformed = [&] {
    return bad_input("`{}` is no address; write HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080",
                     printable(text, 100));
  };
  if (host_end == std::string_view::npos) return malformed();
  HostPort parsed;
  parsed.host = lower(bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end));
  const bool sound = bracketed ? parsed.host.contains(':') && SocketAddress::numeric(parsed.host, 0)
                               : std::all_of(parsed.host.begin(), parsed.host.end(), is_host_character);
  if (parsed.host.empty() || !sound) return malformed();

  const std::string_view rest = text.substr(bracketed ? host_end + 1 : host_end);
  if (rest.empty() && usual_port) {
    parsed.port = *usual_port;
    return parsed;
  }
  if (!rest.starts_with(':') || rest.find_first_not_of("0123456789", 1) != std::string_view::npos) {
    return malformed();
  }
  const auto port = parse_int(rest.substr(1));
  if (!port || *port > 65535) return malformed();
  parsed.port = static_cast<std::uint16_t>(*port);
  return parsed;
}

std::string HostPort::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::optional<SocketAddress> SocketAddress::numeric(const std::string& host, std::uint16_t port) {
  if (host.contains('\0')) return std::nullopt;
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
  if (inet_pton(AF_INET, host.c_str(), &four.sin_addr) == 1) {
    return from(reinterpret_cast<sockaddr*>(&four), sizeof four);
  }
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  if (inet_pton(AF_INET6, host.c_str(), &six.sin6_addr) == 1) {
    return from(reinterpret_cast<sockaddr*>(&six), sizeof six);
  }
  return std::nullopt;
}

std::optional<SocketAddress> SocketAddress::from(const sockaddr* address, socklen_t size) {
  if (size < sizeof(sockaddr_in) || size > sizeof(sockaddr_storage)) return std::nullopt;
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return std::nullopt;
  SocketAddress copy;
  std::memcpy(&copy.storage_, address, size);
  return copy;
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

std::string SocketAddress::host() const {
  char text[INET6_ADDRSTRLEN] = "";
  if (family() == AF_INET) {
    inet_ntop(AF_INET, &as_ipv4(*this).sin_addr, text, sizeof text);
  } else {
    inet_ntop(AF_INET6, &as_ipv6(*this).sin6_addr, text, sizeof text);
  }
  return text;
}

std::uint16_t SocketAddress::port() const {
  return ntohs(family() == AF_INET ? as_ipv4(*this).sin_port : as_ipv6(*this).sin6_port);
}

bool SocketAddress::is_loopback() const {
  if (family() == AF_INET) return ntohl(as_ipv4(*this).sin_addr.s_addr) >> 24 == 127;
  const in6_addr& address = as_ipv6(*this).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == 127);
}

Result<Url> Url::parse(std::string_view text) {
  // The text is never repeated in an error: a webhook's URL is a secret.
  const std::size_t scheme_end = text.find("://");
  Url url;
  url.scheme = lower(text.substr(0, scheme_end));
  if (scheme_end == std::string_view::npos || (url.scheme != "http" && url.scheme != "https")) {
    return bad_input("a URL must start with http:// or https://");
  }
  if (std::any_of(text.begin(), text.end(), [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return bad_input("a URL may hold only visible ASCII characters; percent-encode the others");
  }
  text.remove_prefix(scheme_end + 3);
  text = text.substr(0, text.find('#'));
  const std::size_t authority_end = std::min(text.find_first_of("/?"), text.size());
  const std::string_view authority = text.substr(0, authority_end);
  if (authority.contains('@')) return bad_input("a URL may not hold a user name or password");
  auto server = HostPort::parse(authority, url.secure() ? 443 : 80);
  if (!server || server->port == 0) return bad_input("the URL's host or port is malformed");
  url.server = std::move(*server);
  url.target = text.substr(authority_end);
  if (!url.target.starts_with('/')) url.target.insert(0, "/");
  return url;
}

std::string Url::authority() const {
  std::string whole = server.text();
  if (server.port == (secure() ? 443 : 80)) whole.erase(whole.rfind(':'));
  return whole;
}

bool is_loopback_host(const std::string& host) {
  const auto address = SocketAddress::numeric(host, 0);
  return address ? address->is_loopback() : host == "localhost";
}

Result<std::vector<SocketAddress>> resolve_host(const HostPort& server) {
  if (const auto address = SocketAddress::numeric(server.host, server.port)) return std::vector{*address};
  // Whatever the resolver says, "localhost" must be what `is_loopback_host` takes it for.
  if (server.host == "localhost") {
    return std::vector{*SocketAddress::numeric("127.0.0.1", server.port),
                       *SocketAddress::numeric("::1", server.port)};
  }
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int code = getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &hints, &first);
  if (code != 0) return fail("cannot look up {}: {}", printable(server.host), gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto found = SocketAddress::from(entry->ai_addr, entry->ai_addrlen))
      addresses.push_back(*found);
  }
  if (addresses.empty()) return fail("{} has no address", printable(server.host));
  return addresses;
}

Result<Fd> listen_on(const HostPort& address) {
  const SocketAddress first = TRY(resolve_host(address)).front();
  Fd listener(socket(first.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener) return fail_errno("cannot listen on {}", address.text());
  TRY(listen_with(listener.get(), first));
  return listener;
}

Status listen_with(int socket, const SocketAddress& address) {
  const std::string name = address.text();
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(socket, address.get(), address.size()) != 0 || listen(socket, SOMAXCONN) != 0) {
    return fail_errno("cannot listen on {}", name);
  }
  return {};
}

Result<SocketAddress> local_address(int socket) {
  return address_of_socket(socket, getsockname);
}

Result<SocketAddress> peer_address(int socket) {
  return address_of_socket(socket, getpeername);
}

Result<Fd> connect_to(const SocketAddress& address, Millis timeout) {
  return connect_with(Fd(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)), address,
                      timeout);
}

Result<Fd> connect_with(Fd connection, const SocketAddress& address, Millis timeout) {
  const std::string name = address.text();
  if (!connection) return fail_errno("cannot connect to {}", name);
  if (connect(connection.get(), address.get(), address.size()) != 0) {
    if (errno == EINPROGRESS) errno = await_connection(connection.get(), timeout);
    if (errno != 0) return fail_errno("cannot connect to {}", name);
  }
  const int on = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  TRY(set_nonblocking(connection.get(), false));
  return connection;
}

Result<Fd> connect_to(const HostPort& server, Millis timeout) {
  const Deadline deadline(timeout);
  const std::vector<SocketAddress> addresses = TRY(resolve_host(server));
  std::optional<Error> first_error;
  auto left = static_cast<Millis::rep>(addresses.size());
  for (const SocketAddress& address : addresses) {
    // A silent address must leave time for the others.
    auto connection = connect_to(address, deadline.remaining() / left--);
    if (connection) return connection;
    if (!first_error) first_error = connection.error();
  }
  return Failure(*first_error);
}

}  // namespace cofferdam::net
