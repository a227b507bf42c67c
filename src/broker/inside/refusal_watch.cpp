// Inside, every address is local, so the kernel itself refuses a connection that the broker has no listener
// for: with a reset for TCP, and with "port unreachable" for UDP. Raw sockets show us those answers.
#include <arpa/inet.h>
#include <linux/filter.h>

#include <array>

#include "broker/inside/services.hpp"
#include "ledger/events/network.hpp"
#include "net/dns.hpp"

namespace cofferdam::broker {
namespace {

constexpr int refusals_in_a_run = 512;

struct RefusedAttempt {
  net::HostPort to;
  std::string_view payload;  ///< Of a datagram, as far as the answer quotes it.
};

std::string packet_address(int family, const void* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, bytes, text.data(), text.size());
  return text.data();
}

std::uint16_t packet_port(std::string_view bytes) {
  return static_cast<std::uint16_t>(static_cast<unsigned char>(bytes[0]) << 8 |
                                    static_cast<unsigned char>(bytes[1]));
}

std::string_view after_ipv4_header(std::string_view packet) {
  return packet.empty() ? packet
                        : packet.substr(std::min<std::size_t>((packet[0] & 15U) * 4U, packet.size()));
}

/// An IPv4 packet comes with its IP header, and an IPv6 packet without.
std::optional<RefusedAttempt> read_refusal(std::string_view packet, const net::SocketAddress& sender,
                                           bool is_tcp) {
  constexpr std::size_t short_header = 8;  // Of ICMP, and of UDP.
  constexpr std::size_t ipv6_header = 40;
  const bool is_ipv4 = sender.family() == AF_INET;
  if (is_ipv4) packet = after_ipv4_header(packet);
  if (packet.size() < short_header) return std::nullopt;
  if (is_tcp) return RefusedAttempt{{sender.host(), packet_port(packet)}};

  const std::string_view quoted = packet.substr(short_header);
  if (quoted.size() < (is_ipv4 ? 20 : ipv6_header)) return std::nullopt;
  const std::string_view datagram = is_ipv4 ? after_ipv4_header(quoted) : quoted.substr(ipv6_header);
  if (datagram.size() < short_header) return std::nullopt;
  // Our own answer, to a client that did not wait for it.
  if (is_ipv4 && packet_port(datagram) == dns_port &&
      packet_address(AF_INET, quoted.data() + 12) == front_door_ipv4)
    return std::nullopt;
  const std::string address = packet_address(sender.family(), quoted.data() + (is_ipv4 ? 16 : 24));
  return RefusedAttempt{{address, packet_port(datagram.substr(2))}, datagram.substr(short_header)};
}

class RefusalWatch final : public Task {
 public:
  RefusalWatch(Hub& hub, Fd socket, bool is_tcp)
      : Task(hub.loop), hub_(hub), watch_(hub.loop, std::move(socket), *this), is_tcp_(is_tcp) {}
  [[nodiscard]] bool is_service() const override { return true; }

 private:
  void run() override {
    // In a flood the packets wait in the kernel, and not in our memory.
    int count = 0;
    while (count < refusals_in_a_run && !hub_.journal.is_crowded() && read_packet()) ++count;
    if (count > 0 || hub_.journal.is_crowded()) hub_.journal.commit(*this);
  }

  bool read_packet() {
    std::array<char, 1500> packet;
    sockaddr_storage from{};
    socklen_t from_size = sizeof from;
    const ssize_t size = recvfrom(watch_.fd(), packet.data(), packet.size(), MSG_DONTWAIT,
                                  reinterpret_cast<sockaddr*>(&from), &from_size);
    if (size < 0) return errno != EAGAIN;
    const auto sender = net::SocketAddress::from(reinterpret_cast<const sockaddr*>(&from), from_size);
    if (const auto attempt =
            sender ? read_refusal({packet.data(), static_cast<std::size_t>(size)}, *sender, is_tcp_)
                   : std::nullopt) {
      note(*attempt);
    }
    return true;
  }

  void note(const RefusedAttempt& attempt) {
    // A peer, or the container itself, has tried a port of its own on which nothing listens yet.
    if (attempt.to.host == hub_.own_address) return;
    // Every name without a route has the front door's address, so this is the likeliest.
    std::string host = attempt.to.host == front_door_ipv4 ? hub_.last_stranger : "";
    for (const Listener& listener : hub_.listeners) {
      if (listener.address == attempt.to.host) host = listener.host;
    }
    hub_.note_refused(is_tcp_ ? "tcp" : "udp", attempt.to, host, "no route leads to this address and port");
    if (const auto question =
            attempt.to.port == dns_port ? net::parse_dns_query(attempt.payload) : fail("not DNS")) {
      hub_.journal.note(events::Dns{.name = hub_.check_name(question->name),
                                    .type = std::string(net::dns_type_name(question->type)),
                                    .reason = "it was sent to another name server"});
    }
  }

  Hub& hub_;
  Watch watch_;
  bool is_tcp_;
};

}  // namespace

void watch_refusals(Hub& hub, Fd socket, int protocol) {
  hub.loop.spawn<RefusalWatch>(hub, std::move(socket), protocol == IPPROTO_TCP);
}

Status filter_refusals(int socket, int family, int protocol) {
  constexpr std::uint32_t reset_and_acknowledge = 0x14;
  const std::uint32_t port_unreachable = family == AF_INET ? 0x0303 : 0x0104;
  // X is where the transport header starts.
  std::vector<sock_filter> program{family == AF_INET ? sock_filter BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0)
                                                     : sock_filter BPF_STMT(BPF_LDX | BPF_IMM, 0)};
  if (protocol == IPPROTO_TCP) {
    // Only the answer to a SYN has a sequence number of zero.
    program.insert(program.end(),
                   {BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, reset_and_acknowledge, 0, 3),
                    BPF_STMT(BPF_LD | BPF_W | BPF_IND, 4), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1)});
  } else {
    program.insert(program.end(), {BPF_STMT(BPF_LD | BPF_H | BPF_IND, 0),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, port_unreachable, 0, 1)});
  }
  program.insert(program.end(), {BPF_STMT(BPF_RET | BPF_K, 0xffff), BPF_STMT(BPF_RET | BPF_K, 0)});
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0)
    return fail_errno("cannot filter a raw socket");
  const int buffer = 4 << 20;
  setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof buffer);
  return {};
}

}  // namespace cofferdam::broker
