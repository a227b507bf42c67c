#include "broker/upstream/address.hpp"

#include <arpa/inet.h>

#include <array>
#include <cstring>

namespace cofferdam::broker {
namespace {

struct AddressRange {
  const char* start;
  unsigned bits;
  AddressClass kind;
};

// In both tables the first range that holds an address decides.
constexpr auto ipv4_ranges = std::to_array<AddressRange>({
    {"169.254.169.254", 32, AddressClass::metadata},
    {"169.254.170.0", 24, AddressClass::metadata},
    {"100.100.100.200", 32, AddressClass::metadata},
    {"168.63.129.16", 32, AddressClass::metadata},
    {"192.0.0.192", 32, AddressClass::metadata},
    {"0.0.0.0", 8, AddressClass::loopback},
    {"127.0.0.0", 8, AddressClass::loopback},
    {"169.254.0.0", 16, AddressClass::link_local},
    {"10.0.0.0", 8, AddressClass::private_network},
    {"100.64.0.0", 10, AddressClass::private_network},
    {"172.16.0.0", 12, AddressClass::private_network},
    {"192.168.0.0", 16, AddressClass::private_network},
    {"198.18.0.0", 15, AddressClass::private_network},
    {"192.0.0.0", 24, AddressClass::reserved},
    {"224.0.0.0", 3, AddressClass::reserved},
});

constexpr auto ipv6_ranges = std::to_array<AddressRange>({
    {"fd00:ec2::", 32, AddressClass::metadata},
    {"fd20:ce::254", 128, AddressClass::metadata},
    {"fd00:c1::a9fe:a9fe", 128, AddressClass::metadata},
    {"fe80::", 10, AddressClass::link_local},
    {"fc00::", 7, AddressClass::private_network},
    {"fec0::", 10, AddressClass::private_network},
    {"2001::", 32, AddressClass::reserved},
    {"2000::", 3, AddressClass::global},
});

struct EmbeddingRange {
  const char* start;
  unsigned bits;
  std::size_t offset;  ///< Of the IPv4 address within.
};

// "::" and "::1" fall in the first, where they read as 0.0.0.0/8.
constexpr auto ipv4_embeddings = std::to_array<EmbeddingRange>({{"::", 96, 12},
                                                                {"::ffff:0:0", 96, 12},
                                                                {"::ffff:0:0:0", 96, 12},
                                                                {"64:ff9b::", 96, 12},
                                                                {"2002::", 16, 2}});

bool address_is_in(int family, const unsigned char* address, const char* start, unsigned bits) {
  std::array<unsigned char, 16> first{};
  inet_pton(family, start, first.data());
  if (std::memcmp(address, first.data(), bits / 8) != 0) return false;
  return bits % 8 == 0 || (address[bits / 8] ^ first[bits / 8]) >> (8 - bits % 8) == 0;
}

AddressClass classify_ipv4(const unsigned char* address) {
  for (const AddressRange& range : ipv4_ranges) {
    if (address_is_in(AF_INET, address, range.start, range.bits)) return range.kind;
  }
  return AddressClass::global;
}

AddressClass classify_ipv6(const unsigned char* address) {
  for (const EmbeddingRange& range : ipv4_embeddings) {
    if (address_is_in(AF_INET6, address, range.start, range.bits))
      return classify_ipv4(address + range.offset);
  }
  for (const AddressRange& range : ipv6_ranges) {
    if (address_is_in(AF_INET6, address, range.start, range.bits)) return range.kind;
  }
  return AddressClass::reserved;
}

}  // namespace

std::string_view name_of(AddressClass kind) {
  constexpr std::array<std::string_view, 6> names = {"public",     "private",  "loopback",
                                                     "link-local", "metadata", "reserved"};
  return names[static_cast<std::size_t>(kind)];
}

bool is_metadata_name(std::string_view name) {
  return name.starts_with("metadata.") || name.starts_with("instance-data");
}

bool is_local_name(std::string_view name) {
  return is_metadata_name(name) || name.ends_with(".arpa") || name.ends_with(".localhost") ||
         name.ends_with(".invalid") || name.ends_with(".docker.internal") ||
         name.ends_with(".containers.internal");
}

std::optional<AddressClass> classify_address(const std::string& text) {
  in_addr ipv4{};
  if (inet_aton(text.c_str(), &ipv4) != 0)
    return classify_ipv4(reinterpret_cast<const unsigned char*>(&ipv4));
  in6_addr ipv6{};
  if (inet_pton(AF_INET6, text.c_str(), &ipv6) == 1) return classify_ipv6(ipv6.s6_addr);
  return std::nullopt;
}

}  // namespace cofferdam::broker
