#include "broker/sockets_inside.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include <linux/netlink.h>
#include "broker/diversion.hpp"
#include "broker/inside/services.hpp"

namespace cofferdam::broker {
namespace {

Result<Fd> open_nonblocking(const OpenSocket& open, int family, int type, int protocol) {
  Fd socket = TRY(open(family, type, protocol));
  TRY(set_nonblocking(socket.get()));
  return socket;
}

Result<ServedSocket> open_tcp_inside(const Inside& inside, const Listener& listener) {
  const auto address = net::SocketAddress::numeric(listener.address, listener.port);
  Fd socket = TRY(open_nonblocking(inside.open, address->family(), SOCK_STREAM, 0));
  // Accepted connections inherit this.
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const bool is_diverted = inside.diversion != nullptr && !address->is_loopback();
  TRY(is_diverted ? inside.diversion->listen_for(socket.get(), *address)
                  : net::listen_with(socket.get(), *address));
  return ServedSocket{protocol::ListeningSocket{listener}, std::move(socket)};
}

Status open_front_door_at(const Inside& inside, const std::string& text, std::vector<ServedSocket>& sockets) {
  const auto address = net::SocketAddress::numeric(text, dns_port);
  const int family = address->family();
  Fd datagrams = TRY(open_nonblocking(inside.open, family, SOCK_DGRAM, 0));
  if (bind(datagrams.get(), address->get(), address->size()) != 0)
    return fail_errno("cannot serve DNS at {}", text);
  sockets.push_back({protocol::DnsSocket{text}, std::move(datagrams)});
  sockets.push_back(TRY(open_tcp_inside(inside, {"", policy::Scheme::tcp, text, dns_port})));
  for (const policy::Scheme scheme : {policy::Scheme::http, policy::Scheme::https}) {
    sockets.push_back(TRY(open_tcp_inside(inside, {"", scheme, text, policy::usual_port(scheme)})));
  }
  for (const int protocol : {int{IPPROTO_TCP}, family == AF_INET ? int{IPPROTO_ICMP} : int{IPPROTO_ICMPV6}}) {
    Fd raw = TRY(open_nonblocking(inside.open, family, SOCK_RAW, protocol));
    TRY(filter_refusals(raw.get(), family, protocol));
    sockets.push_back({protocol::RefusalSocket{protocol}, std::move(raw)});
  }
  return {};
}

bool shows_no_ipv6(const Error& error) {
  return error.code == EAFNOSUPPORT || error.code == EADDRNOTAVAIL;
}

}  // namespace

const std::string& AddressPlan::address_of(const std::string& host) {
  if (host == "localhost") return addresses_.try_emplace(host, "127.0.0.1").first->second;
  if (policy::is_address(host)) return addresses_.try_emplace(host, host).first->second;
  // The first of the range is the front door.
  const std::size_t number = addresses_.size() + 2;
  const std::string unused =
      fmt::format("{}.{}.{}.{}", network_, 18 + (number >> 16 & 1), number >> 8 & 255, number & 255);
  return addresses_.try_emplace(host, unused).first->second;
}

std::vector<Listener> AddressPlan::listeners_for(const std::vector<policy::Route>& routes) {
  std::vector<Listener> listeners;
  std::set<std::pair<std::string, std::uint16_t>> taken;
  for (const policy::Route& named : routes) {
    const std::string& address = address_of(named.host);
    for (const policy::Route& route : routes) {
      if (policy::host_matches(route.host, named.host) && taken.emplace(address, route.port).second) {
        listeners.push_back({named.host, route.scheme, address, route.port});
      }
    }
  }
  return listeners;
}

void plan_sockets(const Options& options, sandbox::Spec& spec) {
  constexpr std::size_t listeners_at_front_door = 3;
  std::vector<sandbox::SocketKind>& kinds = spec.sockets;
  if (spec.image) kinds.push_back({AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER});
  for (const int family : {AF_INET, AF_INET6}) {
    kinds.insert(kinds.end(),
                 {{family, SOCK_DGRAM},
                  {family, SOCK_RAW, IPPROTO_TCP},
                  {family, SOCK_RAW, family == AF_INET ? int{IPPROTO_ICMP} : int{IPPROTO_ICMPV6}}});
    kinds.insert(kinds.end(), listeners_at_front_door, {family, SOCK_STREAM});
  }
  kinds.insert(kinds.end(), AddressPlan().listeners_for(options.routes).size(), {AF_INET, SOCK_STREAM});
}

Result<std::vector<ServedSocket>> open_front_door(const Inside& inside) {
  std::vector<ServedSocket> sockets;
  TRY(open_front_door_at(inside, front_door_ipv4, sockets));
  const Status ipv6 = open_front_door_at(inside, front_door_ipv6, sockets);
  if (!ipv6 && !shows_no_ipv6(ipv6.error())) return Failure(ipv6.error());
  return sockets;
}

Result<std::vector<ServedSocket>> open_listener(const Inside& inside, const Listener& listener) {
  std::vector<ServedSocket> sockets;
  sockets.push_back(TRY(open_tcp_inside(inside, listener)));
  if (listener.host != "localhost") return sockets;
  // Clients try both addresses of that name, so one is enough.
  if (auto ipv6 = open_tcp_inside(inside, {listener.host, listener.scheme, "::1", listener.port}))
    sockets.push_back(*std::move(ipv6));
  return sockets;
}

}  // namespace cofferdam::broker
