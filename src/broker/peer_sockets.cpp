#include "broker/peer_sockets.hpp"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "broker/terms/peers.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::uint32_t whole_packet = 0xffffffff;
constexpr auto packet_mark = static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_MARK);
constexpr std::uint32_t syn_or_acknowledge = 0x12;
constexpr std::uint32_t syn_alone = 0x02;

template <class T>
Status set_option(const Fd& socket, int level, int name, const T& value) {
  if (setsockopt(socket.get(), level, name, &value, sizeof value) != 0)
    return fail_errno("cannot prepare a socket for peers");
  return {};
}

Status attach_filter(const Fd& socket, std::vector<sock_filter> program) {
  return set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER,
                    sock_fprog{static_cast<unsigned short>(program.size()), program.data()});
}

/// Takes the first packets that are not the broker's own, to 198.19/16, or to 198.18/15 with `wide`.
Status filter_first_packets(const Fd& socket, bool wide) {
  const std::uint32_t mask = wide ? 0xfffe0000 : 0xffff0000;
  return attach_filter(
      socket,
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0xc6130000 & mask, 0, 7),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, packet_mark),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, peers::own_mark, 5, 0), BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
       BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, syn_or_acknowledge),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, syn_alone, 0, 1), BPF_STMT(BPF_RET | BPF_K, whole_packet),
       BPF_STMT(BPF_RET | BPF_K, 0)});
}

/// Drops the first packets that are not the broker's own. Accepted connections inherit this.
Status hold_first_packets(const Fd& socket) {
  return attach_filter(
      socket,
      {BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 13), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, syn_or_acknowledge),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, syn_alone, 0, 2), BPF_STMT(BPF_LD | BPF_W | BPF_ABS, packet_mark),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, peers::own_mark, 0, 1), BPF_STMT(BPF_RET | BPF_K, whole_packet),
       BPF_STMT(BPF_RET | BPF_K, 0)});
}

}  // namespace

Result<PeerSockets> open_peer_sockets(const OpenSocket& open, Diversion& diversion,
                                      const std::string& own_address, bool borrows_routes) {
  const auto own = net::SocketAddress::numeric(own_address, 0);
  if (!own || !own_address.starts_with(peers::address_prefix)) return fail("a container has no address");
  constexpr int on = 1;
  Fd packets = TRY(open(AF_INET, SOCK_RAW, IPPROTO_TCP));
  TRY(filter_first_packets(packets, borrows_routes));
  TRY(set_option(packets, IPPROTO_IP, IP_HDRINCL, on));
  TRY(set_option(packets, SOL_SOCKET, SO_MARK, peers::own_mark));
  TRY(set_option(packets, SOL_SOCKET, SO_RCVBUF, 4 << 20));

  Fd listener = TRY(open(AF_INET, SOCK_STREAM, 0));
  TRY(set_nonblocking(listener.get()));
  TRY(set_option(listener, IPPROTO_TCP, TCP_NODELAY, on));
  TRY(hold_first_packets(listener));
  TRY(diversion.listen_for_peers(listener.get(), *own, borrows_routes));
  return PeerSockets{std::move(packets), std::move(listener)};
}

}  // namespace cofferdam::broker
