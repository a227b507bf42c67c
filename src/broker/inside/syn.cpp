#include "broker/inside/syn.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

namespace cofferdam::broker {
namespace {

constexpr std::size_t bare_header = 20;  // Of IPv4, and of TCP.
constexpr std::size_t flags_at = 13;
constexpr std::size_t checksum_at = 16;
constexpr unsigned syn_flag = 0x02;
constexpr unsigned reset_flag = 0x04;
constexpr unsigned acknowledge_flag = 0x10;

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

std::string in_big_endian(std::size_t value, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; value >>= 8) bytes[--size] = static_cast<char>(value & 0xff);
  return bytes;
}

/// The kernel fills in the length, the id and the checksum of the IP header.
std::string tcp_packet(const std::string& from, const std::string& to, std::string segment) {
  segment.replace(checksum_at, 2, 2, '\0');
  const std::string summed =
      from + to + in_big_endian(IPPROTO_TCP, 2) + in_big_endian(segment.size(), 2) + segment + '\0';
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at + 1 < summed.size(); at += 2)
    sum += big_endian(std::string_view(summed).substr(at, 2));
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  segment.replace(checksum_at, 2, in_big_endian(~sum, 2));

  std::string header(12, '\0');
  header[0] = 0x45;
  header[8] = 64;  // The time to live.
  header[9] = IPPROTO_TCP;
  return header + from + to + segment;
}

}  // namespace

std::optional<Syn> Syn::read(std::string_view packet) {
  if (packet.size() < bare_header) return std::nullopt;
  const std::uint32_t first = big_endian(packet.substr(0, 1));
  const std::size_t header = (first & 15U) * 4;
  if (first >> 4 != 4 || packet[9] != IPPROTO_TCP || header < bare_header ||
      packet.size() < header + bare_header) {
    return std::nullopt;
  }
  const std::string_view segment = packet.substr(header);
  const std::size_t length = (big_endian(segment.substr(12, 1)) >> 4) * 4;
  const std::uint32_t flags = big_endian(segment.substr(flags_at, 1));
  if (length < bare_header || length > segment.size() ||
      (flags & (syn_flag | reset_flag | acknowledge_flag)) != syn_flag) {
    return std::nullopt;
  }
  // A client that sent data with it sends that again.
  return Syn(packet.substr(12, 4), packet.substr(16, 4), segment.substr(0, length));
}

std::string Syn::client() const {
  return from_ + segment_.substr(0, 2);
}

std::string Syn::address() const {
  const std::uint32_t to = big_endian(to_);
  return fmt::format("{}.{}.{}.{}", to >> 24, to >> 16 & 255, to >> 8 & 255, to & 255);
}

std::uint16_t Syn::port() const {
  return static_cast<std::uint16_t>(big_endian(segment_.substr(2, 2)));
}

std::string Syn::repeated() const {
  return tcp_packet(from_, to_, segment_);
}

std::string Syn::refusal() const {
  // The kernel's own have the sequence number 0, by which the watch for refusals knows them.
  std::string segment = segment_.substr(2, 2) + segment_.substr(0, 2) + in_big_endian(1, 4) +
                        in_big_endian(big_endian(segment_.substr(4, 4)) + 1, 4) +
                        in_big_endian(bare_header / 4 << 12 | reset_flag | acknowledge_flag, 2);
  segment.resize(bare_header);
  return tcp_packet(to_, from_, std::move(segment));
}

}  // namespace cofferdam::broker
