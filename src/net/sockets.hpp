// Addresses, URLs and sockets. Every socket made here is close-on-exec.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::net {

/// A name or a numeric address, and a port.
struct HostPort {
  std::string host;  ///< An IPv6 address has no brackets.
  std::uint16_t port = 0;

  /// "host:80" or "[::1]:80". With `usual_port`, the port may be left out.
  static Result<HostPort> parse(std::string_view text, std::optional<std::uint16_t> usual_port = {});
  [[nodiscard]] std::string text() const;
  friend bool operator==(const HostPort&, const HostPort&) = default;
};

/// An IPv4 or IPv6 address and a port, as the kernel takes them.
class SocketAddress {
 public:
  /// Only the standard spellings: no "127.1" and no zone.
  static std::optional<SocketAddress> numeric(const std::string& host, std::uint16_t port);
  static std::optional<SocketAddress> from(const sockaddr* address, socklen_t size);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const;
  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] std::string text() const { return HostPort{host(), port()}.text(); }
  /// 127.0.0.0/8, also when IPv4-mapped, and ::1.
  [[nodiscard]] bool is_loopback() const;

 private:
  sockaddr_storage storage_{};
};

/// An absolute http or https URL with no user name in it.
struct Url {
  std::string scheme;  ///< Lower case, like the host.
  HostPort server;
  std::string target;  ///< The path and query, still encoded. Never empty.

  static Result<Url> parse(std::string_view text);
  [[nodiscard]] bool secure() const { return scheme == "https"; }
  /// The value of a Host header: the port is left out if it is the scheme's own.
  [[nodiscard]] std::string authority() const;
  [[nodiscard]] std::string text() const { return scheme + "://" + authority() + target; }
};

/// Whether `host` is "localhost" or a numeric loopback address. Looks nothing up.
bool is_loopback_host(const std::string& host);
/// Never empty. A numeric host causes no look-up.
Result<std::vector<SocketAddress>> resolve_host(const HostPort& server);

/// A TCP listener. Port 0 takes a free one: see `local_address`.
Result<Fd> listen_on(const HostPort& address);
/// Binds and listens on a stream socket that was made elsewhere, such as inside a sandbox.
Status listen_with(int socket, const SocketAddress& address);
Result<SocketAddress> local_address(int socket);
Result<SocketAddress> peer_address(int socket);

/// A blocking TCP connection. `Error::code` is ECONNREFUSED, ETIMEDOUT and so on.
Result<Fd> connect_to(const SocketAddress& address, Millis timeout);
/// The same with a non-blocking socket, which may be of another network.
Result<Fd> connect_with(Fd connection, const SocketAddress& address, Millis timeout);
/// Tries each address of the host in turn.
Result<Fd> connect_to(const HostPort& server, Millis timeout);

}  // namespace cofferdam::net
