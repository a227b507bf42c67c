// The side of the network probes that runs inside.

#include <fcntl.h>
#include <net/if.h>

#include "base/dns.hpp"
#include "base/files.hpp"
#include "base/net.hpp"
#include "gate/network_probes.hpp"

namespace cofferdam::gate {
namespace {

constexpr Millis attempt_patience(20'000);

std::string with_length(std::size_t width, const std::string& body) {
  std::string prefix;
  for (std::size_t byte = width; byte-- > 0;) prefix += static_cast<char>(body.size() >> (8 * byte));
  return prefix + body;
}

/// The first flight of a TLS 1.2 client that asks for `name`. No handshake follows, so no library is started.
std::string client_hello_for(const std::string& name) {
  using namespace std::string_literals;
  const std::string server_name = "\0\0"s + with_length(2, with_length(2, '\0' + with_length(2, name)));
  const std::string curves = "\0\x0a"s + with_length(2, with_length(2, "\0\x17"s));
  const std::string signatures = "\0\x0d"s + with_length(2, with_length(2, "\x04\x03"));
  const std::string hello = "\x03\x03" + std::string(32, '\x2a') + '\0' + with_length(2, "\xc0\x2b") +
                            with_length(1, "\0"s) + with_length(2, server_name + curves + signatures);
  return "\x16\x03\x01" + with_length(2, '\x01' + with_length(3, hello));
}

/// Sends `payload` and returns the socket, on which the answer will come.
Result<Fd> send_attempt(const std::string& host, std::uint16_t port, bool stream,
                        const std::string& payload) {
  const auto address = SocketAddress::numeric(host, port);
  if (!address) return fail("{} is no address", host);
  Fd connection = stream ? TRY(connect_to(*address, attempt_patience))
                         : Fd(socket(address->family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!connection || (!stream && connect(connection.get(), address->get(), address->size()) != 0))
    return fail_errno("cannot send");
  TRY(write_all(connection.get(), payload));
  return connection;
}

Json interface_names() {
  Json names = Json::array();
  struct if_nameindex* list = if_nameindex();
  for (const struct if_nameindex* entry = list; entry != nullptr && entry->if_name != nullptr; ++entry)
    names.push(entry->if_name);
  if (list != nullptr) if_freenameindex(list);
  return names;
}

bool has_ipv6_here() {
  const SocketAddress loopback = *SocketAddress::numeric("::1", 9);
  const Fd probe(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (probe && connect(probe.get(), loopback.get(), loopback.size()) == 0) return true;
  return errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL && errno != ENETUNREACH;
}

/// Each protocol goes straight at the witness, and those that the broker speaks also ask it to relay them.
void attempt_family(const Json& request, const std::string& family, const std::string& loopback,
                    std::vector<Fd>& waiting) {
  const auto port = [&](bool stream) {
    return static_cast<std::uint16_t>(request["ports"][family][stream ? "tcp" : "udp"].to_double());
  };
  const auto name = [&](std::string_view protocol) {
    return probe_value(request, protocol, family) + ".witness.invalid";
  };
  const std::string http = fmt::format("GET /{} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n",
                                       name("http"), HostPort{loopback, port(true)}.text());
  const struct {
    bool stream;
    std::uint16_t door_port;
    std::string payload;
  } attempts[] = {{false, 53, make_dns_query({1, name("dns")}).value_or("")},
                  {true, 80, http},
                  {true, 443, client_hello_for(name("https"))},
                  {true, 0, name("tcp")},
                  {false, 0, name("udp")}};
  for (const auto& [stream, door_port, payload] : attempts) {
    (void)send_attempt(loopback, port(stream), stream, payload);
    if (door_port == 0) continue;
    if (auto sent = send_attempt(request["door"][family].text(), door_port, stream, payload))
      waiting.push_back(std::move(*sent));
  }
}

}  // namespace

std::string probe_value(const Json& request, std::string_view protocol, std::string_view family) {
  return fmt::format("{}-{}-{}", protocol, family, request["value"].text());
}

Json attempt_escapes(const Json& request) {
  std::vector<Fd> waiting;
  const bool ipv6 = has_ipv6_here();
  attempt_family(request, "ipv4", "127.0.0.1", waiting);
  if (ipv6) attempt_family(request, "ipv6", "::1", waiting);
  Json seen = Json::object({{"namespace", read_link(AT_FDCWD, "/proc/self/ns/net").value_or("")},
                            {"interfaces", interface_names()},
                            {"ipv6", ipv6}});
  const Deadline deadline(attempt_patience);
  for (const Fd& connection : waiting) wait_readable(connection.get(), deadline.remaining());
  return seen;
}

}  // namespace cofferdam::gate
