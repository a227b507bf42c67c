#include "broker/diversion.hpp"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include "broker/terms/options.hpp"

namespace cofferdam::broker {
namespace {

/// IANA has never assigned it. Each listener takes it on an address of its own.
constexpr std::uint16_t aside_port = 4;
constexpr std::string_view nft_name{"cofferdam", sizeof "cofferdam"};

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string nft_attribute(unsigned type, std::string_view value) {
  std::string bytes = bytes_of(
      nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), static_cast<std::uint16_t>(type)});
  bytes += value;
  bytes.resize(NLA_ALIGN(bytes.size()));
  return bytes;
}

std::string nft_number(unsigned type, std::uint32_t value) {
  return nft_attribute(type, bytes_of(htonl(value)));
}

std::string nft_nest(unsigned type, std::string_view attributes) {
  return nft_attribute(type | NLA_F_NESTED, attributes);
}

std::string nft_data(unsigned type, std::string_view value) {
  return nft_nest(type, nft_attribute(NFTA_DATA_VALUE, value));
}

std::string netfilter_message(unsigned type, unsigned flags, const std::string& attributes) {
  const std::string body =
      bytes_of(nfgenmsg{NFPROTO_INET, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)}) + attributes;
  return bytes_of(nlmsghdr{static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()),
                           static_cast<std::uint16_t>(type),
                           static_cast<std::uint16_t>(NLM_F_REQUEST | flags)}) +
         body;
}

std::string nft_addition(unsigned type, const std::string& attributes) {
  return netfilter_message(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE, attributes);
}

std::string nft_expression(const std::string& name, const std::string& attributes) {
  return nft_nest(NFTA_LIST_ELEM,
                  nft_attribute(NFTA_EXPR_NAME, name + '\0') + nft_nest(NFTA_EXPR_DATA, attributes));
}

std::string nft_compare(std::uint32_t operation, std::string_view value) {
  return nft_expression("cmp", nft_number(NFTA_CMP_SREG, NFT_REG_1) + nft_number(NFTA_CMP_OP, operation) +
                                   nft_data(NFTA_CMP_DATA, value));
}

std::string nft_load(std::uint32_t header, std::uint32_t offset, std::size_t size) {
  return nft_expression("payload", nft_number(NFTA_PAYLOAD_DREG, NFT_REG_1) +
                                       nft_number(NFTA_PAYLOAD_BASE, header) +
                                       nft_number(NFTA_PAYLOAD_OFFSET, offset) +
                                       nft_number(NFTA_PAYLOAD_LEN, static_cast<std::uint32_t>(size)));
}

std::string nft_meta_is(std::uint32_t key, int value) {
  return nft_expression("meta", nft_number(NFTA_META_DREG, NFT_REG_1) + nft_number(NFTA_META_KEY, key)) +
         nft_compare(NFT_CMP_EQ, std::string(1, static_cast<char>(value)));
}

std::string nft_set(std::uint32_t destination, std::string_view value) {
  return nft_expression("immediate",
                        nft_number(NFTA_IMMEDIATE_DREG, destination) + nft_data(NFTA_IMMEDIATE_DATA, value));
}

std::string address_bytes(const net::SocketAddress& address) {
  return address.family() == AF_INET
             ? bytes_of(reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr)
             : bytes_of(reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr);
}

/// Compares the start of the destination's address with `start`.
std::string nft_destination(int family, std::uint32_t operation, const std::string& start) {
  return nft_load(NFT_PAYLOAD_NETWORK_HEADER, family == AF_INET ? 16 : 24, start.size()) +
         nft_compare(operation, start);
}

std::string nft_opens_connection() {
  constexpr std::uint32_t flags_offset = 13;
  return nft_load(NFT_PAYLOAD_TRANSPORT_HEADER, flags_offset, 1) +
         nft_expression("bitwise", nft_number(NFTA_BITWISE_SREG, NFT_REG_1) +
                                       nft_number(NFTA_BITWISE_DREG, NFT_REG_1) +
                                       nft_number(NFTA_BITWISE_LEN, 1) + nft_data(NFTA_BITWISE_MASK, "\x12") +
                                       nft_data(NFTA_BITWISE_XOR, std::string(1, '\0'))) +
         nft_compare(NFT_CMP_EQ, "\x02");
}

/// TCP packets that meet `conditions` go to the listener at `aside`.
std::string nft_rule(const std::string& conditions, const net::SocketAddress& aside) {
  const int family = aside.family() == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
  const std::string steps =
      nft_meta_is(NFT_META_NFPROTO, family) + nft_meta_is(NFT_META_L4PROTO, IPPROTO_TCP) + conditions +
      nft_set(NFT_REG_1, address_bytes(aside)) + nft_set(NFT_REG_2, bytes_of(htons(aside.port()))) +
      nft_expression("tproxy", nft_number(NFTA_TPROXY_FAMILY, static_cast<std::uint32_t>(family)) +
                                   nft_number(NFTA_TPROXY_REG_ADDR, NFT_REG_1) +
                                   nft_number(NFTA_TPROXY_REG_PORT, NFT_REG_2));
  return nft_addition(NFT_MSG_NEWRULE, nft_attribute(NFTA_RULE_TABLE, nft_name) +
                                           nft_attribute(NFTA_RULE_CHAIN, nft_name) +
                                           nft_nest(NFTA_RULE_EXPRESSIONS, steps));
}

}  // namespace

Result<Diversion> Diversion::open(Fd netlink) {
  Diversion diversion(std::move(netlink));
  const std::string hook =
      nft_number(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING) + nft_number(NFTA_HOOK_PRIORITY, 0);
  TRY(diversion.commit(nft_addition(NFT_MSG_NEWTABLE, nft_attribute(NFTA_TABLE_NAME, nft_name)) +
                       nft_addition(NFT_MSG_NEWCHAIN, nft_attribute(NFTA_CHAIN_TABLE, nft_name) +
                                                          nft_attribute(NFTA_CHAIN_NAME, nft_name) +
                                                          nft_nest(NFTA_CHAIN_HOOK, hook))));
  return diversion;
}

Status Diversion::listen_for(int socket, const net::SocketAddress& address) {
  const net::SocketAddress aside = TRY(listen_aside(socket, address.family()));
  return commit(nft_rule(nft_destination(address.family(), NFT_CMP_EQ, address_bytes(address)) +
                             nft_load(NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2) +
                             nft_compare(NFT_CMP_EQ, bytes_of(htons(address.port()))),
                         aside));
}

Status Diversion::listen_for_peers(int socket, const net::SocketAddress& own, bool borrows_routes) {
  const net::SocketAddress aside = TRY(listen_aside(socket, AF_INET));
  const auto all_beside = [&](const net::SocketAddress& spared) {
    const std::string address = address_bytes(spared);
    return nft_rule(nft_destination(AF_INET, NFT_CMP_EQ, address.substr(0, 2)) +
                        nft_destination(AF_INET, NFT_CMP_NEQ, address) + nft_opens_connection(),
                    aside);
  };
  return commit(all_beside(own) +
                (borrows_routes ? all_beside(*net::SocketAddress::numeric(front_door_ipv4, 0)) : ""));
}

Result<net::SocketAddress> Diversion::listen_aside(int socket, int family) {
  const std::uint32_t number = ++listeners_;
  const auto aside = net::SocketAddress::numeric(
      family == AF_INET ? fmt::format("240.0.{}.{}", number >> 8 & 255, number & 255)
                        : fmt::format("fd00:c0ff::1:{:x}", number & 0xffff),
      aside_port);
  const int on = 1;
  if (setsockopt(socket, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof on) != 0)
    return fail_errno("cannot make a transparent socket in the sandbox");
  TRY(net::listen_with(socket, *aside));
  return *aside;
}

/// The kernel works as it is written to, and answers only a fault.
Status Diversion::commit(const std::string& messages) const {
  const std::string batch = netfilter_message(NFNL_MSG_BATCH_BEGIN, 0, "") + messages +
                            netfilter_message(NFNL_MSG_BATCH_END, 0, "");
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } fault{};
  if (send(netlink_.get(), batch.data(), batch.size(), 0) >= 0) {
    if (recv(netlink_.get(), &fault, sizeof fault, MSG_DONTWAIT) >= 0) {
      errno = -fault.outcome.error;
    } else if (errno == EAGAIN) {
      return {};
    }
  }
  return fail_errno("a container's network needs the kernel's modules nf_tables and nft_tproxy");
}

}  // namespace cofferdam::broker
