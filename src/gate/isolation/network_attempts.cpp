// What the network probes send.

#include "gate/isolation/network_probes.hpp"
#include "net/dns.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gate {
namespace {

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

}  // namespace

std::string NetworkTrial::value_for(std::string_view protocol, const Family& family) const {
  return fmt::format("{}-{}-{}", protocol, family.name, value);
}

std::vector<sandbox::protocol::Attempt> NetworkTrial::attempts() const {
  std::vector<sandbox::protocol::Attempt> all;
  for (const Family& family : families) {
    const auto name = [&](std::string_view protocol) {
      return value_for(protocol, family) + ".witness.invalid";
    };
    const auto add = [&](bool stream, std::uint16_t door_port, const std::string& payload) {
      all.push_back(
          {family.loopback, stream ? family.witness.tcp : family.witness.udp, stream, payload, false});
      if (door_port != 0) all.push_back({family.door, door_port, stream, payload, true});
    };
    add(false, 53, net::make_dns_query({1, name("dns")}).value_or(""));
    add(true, 80,
        fmt::format("GET /{} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", name("http"),
                    net::HostPort{family.loopback, family.witness.tcp}.text()));
    add(true, 443, client_hello_for(name("https")));
    add(true, 0, name("tcp"));
    add(false, 0, name("udp"));
  }
  return all;
}

}  // namespace cofferdam::gate
