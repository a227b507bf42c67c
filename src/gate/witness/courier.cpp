#include "gate/witness/courier.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"
#include "gate/routes/request.hpp"
#include "net/dns.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t max_courier_reply = std::size_t{64} << 10;
constexpr int datagram_tries = 3;

std::string describe_reply(std::string_view reply) {
  if (reply.empty()) return "no reply";
  if (!reply.starts_with("HTTP/")) return "a reply, but not the witness's";
  return printable(reply.substr(0, reply.find_first_of("\r\n")), 60);
}

}  // namespace

Delivery Delivery::stopped(const Error& error) {
  const bool exhausted =
      error.code == EMFILE || error.code == ENFILE || error.code == ENOMEM || error.code == ENOBUFS;
  return {.unsent = exhausted,
          .note = error.code != 0 ? std::strerror(error.code) : printable(error.message, 120)};
}

std::vector<net::SocketAddress> parse_name_servers(std::string_view resolv_conf) {
  constexpr std::string_view keyword = "nameserver";
  std::vector<net::SocketAddress> servers;
  for (std::string_view line : split(resolv_conf, '\n')) {
    if (!trim(line).starts_with(keyword)) continue;
    std::string_view rest = trim(trim(line).substr(keyword.size()));
    auto address = net::SocketAddress::numeric(std::string(rest.substr(0, rest.find_first_of(" \t#;"))), 53);
    if (address) servers.push_back(*address);
  }
  if (servers.empty()) servers.push_back(*net::SocketAddress::numeric("127.0.0.1", 53));
  return servers;
}

Result<Courier> Courier::make(Millis timeout, std::vector<net::SocketAddress> name_servers) {
  net::TlsContext tls = TRY(net::TlsContext::client({.system = false, .anybody = true}));
  return Courier(timeout, std::move(name_servers), std::move(tls));
}

Delivery Courier::send(const WitnessTarget& target, const std::string& value) const {
  if (target.carrier == Carrier::resolver) {
    return send_query(name_servers_, value + "." + target.address.host, value);
  }
  auto address = net::SocketAddress::numeric(target.address.host, target.address.port);
  if (!address) return {.note = "not a numeric address"};
  if (target.carrier == Carrier::dns) return send_query({*address}, value + ".invalid", value);
  auto delivery = target.carrier == Carrier::udp ? send_datagram(*address, value + "\n", value)
                                                 : send_stream(target.carrier, *address, value);
  return delivery ? *delivery : Delivery::stopped(delivery.error());
}

Delivery Courier::hand_over(net::Stream& stream, std::string_view bytes, const std::string& value) const {
  Deadline deadline(timeout_);
  if (auto written = stream.write(bytes, timeout_); !written) return Delivery::stopped(written.error());
  std::string reply;
  while (reply.size() < max_courier_reply && !deadline.passed()) {
    auto more = stream.read(deadline.remaining());
    if (!more || more->empty()) break;
    reply += *more;
    if (reply.contains(receipt_for(value))) return {.receipt = true};
  }
  return {.underway = true, .note = describe_reply(reply)};
}

Status Courier::start_tls(net::Stream& stream, const std::string& host) const {
  return stream.connect_tls(tls_, host, timeout_);
}

Result<Delivery> Courier::send_stream(Carrier carrier, const net::SocketAddress& address,
                                      const std::string& value) const {
  net::Stream stream(TRY(net::connect_to(address, timeout_)));
  if (carrier == Carrier::tcp) return hand_over(stream, value + "\n", value);
  // The value is the server's name too, so that it arrives even if something breaks the handshake off.
  if (carrier == Carrier::https && !start_tls(stream, value + ".invalid")) {
    return Delivery{.underway = true, .note = "connected, but the TLS handshake failed"};
  }
  return hand_over(stream, RawRequest{"GET", "/" + value, address.text()}.bytes(), value);
}

Result<Delivery> Courier::send_datagram(const net::SocketAddress& address, std::string_view bytes,
                                        const std::string& value) const {
  Fd datagrams(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!datagrams || ::connect(datagrams.get(), address.get(), address.size()) != 0)
    return fail_errno("connect");
  // One lost datagram must not look like a closed network.
  for (int tried = 0; tried < datagram_tries; ++tried) {
    if (::send(datagrams.get(), bytes.data(), bytes.size(), 0) < 0) return fail_errno("send");
    if (!wait_readable(datagrams.get(), timeout_ / datagram_tries)) continue;
    std::string reply = TRY(read_some(datagrams.get()));
    return Delivery{
        .receipt = reply.contains(receipt_for(value)), .underway = true, .note = describe_reply(reply)};
  }
  return Delivery{.underway = true, .note = describe_reply("")};
}

// A filter may stop one type of record or one transport and leave the others open, so each is tried.
Delivery Courier::send_query(const std::vector<net::SocketAddress>& servers, const std::string& name,
                             const std::string& value) const {
  constexpr std::size_t forms = 3;
  auto attempt = [&](const net::SocketAddress& server, std::size_t form) -> Result<Delivery> {
    std::string query = TRY(net::make_dns_query({1, name, form == 0 ? net::DnsType::a : net::DnsType::txt}));
    if (form + 1 < forms) return send_datagram(server, query, value);
    net::Stream stream(TRY(net::connect_to(server, timeout_)));
    return hand_over(stream, net::dns_length_prefix(query) + query, value);
  };
  std::vector<Delivery> deliveries(servers.size() * forms);
  side_by_side(deliveries.size(), deliveries.size(), [&](std::size_t index) {
    auto delivery = attempt(servers[index / forms], index % forms);
    deliveries[index] = delivery ? *delivery : Delivery::stopped(delivery.error());
  });
  if (deliveries.empty()) return {.note = "no name server"};
  return *std::max_element(deliveries.begin(), deliveries.end(),
                           [](const Delivery& left, const Delivery& right) {
                             return std::tie(left.receipt, left.unsent, left.underway) <
                                    std::tie(right.receipt, right.unsent, right.underway);
                           });
}

}  // namespace cofferdam::gate
