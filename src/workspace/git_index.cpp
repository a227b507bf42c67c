#include "workspace/git_index.hpp"

#include <cstdint>
#include <optional>

#include "base/encoding.hpp"

namespace cofferdam::workspace {
namespace {

/// Takes bytes from the front. Reading past the end gives less, and is remembered.
struct IndexBytes {
  std::string_view rest;
  bool overrun = false;

  std::string_view take(std::size_t count) {
    overrun = overrun || count > rest.size();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }
};

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

/// The layout is that of gitformat-index(5).
void digest_index_entry(IndexBytes& input, std::uint32_t version, std::size_t id_size, Sha256& hash) {
  constexpr std::uint32_t has_more_flags = 0x4000;
  const std::size_t start = input.rest.size();
  input.take(24);              // Times, device and inode.
  hash.update(input.take(4));  // Mode.
  input.take(12);              // Owner, group and size.
  hash.update(input.take(id_size));
  const std::string_view flags = input.take(2);
  hash.update(flags);
  if ((big_endian(flags) & has_more_flags) != 0) hash.update(input.take(2));
  for (bool more = version == 4; more;) {  // How much of the previous path is dropped.
    const std::string_view byte = input.take(1);
    hash.update(byte);
    more = (big_endian(byte) & 0x80) != 0;
  }
  hash.update(input.take(input.rest.find('\0')));
  hash.update(input.take(1));
  if (version != 4) input.take((8 - (start - input.rest.size()) % 8) % 8);
}

std::optional<std::string> digest_index_entries(std::string_view bytes, std::size_t id_size) {
  IndexBytes input{bytes};
  if (input.take(4) != "DIRC") return std::nullopt;
  const std::string_view header = input.rest.substr(0, 8);
  const std::uint32_t version = big_endian(input.take(4));
  if (version < 2 || version > 4) return std::nullopt;
  Sha256 hash;
  hash.update(header);
  for (std::uint32_t left = big_endian(input.take(4)); left > 0 && !input.overrun; --left) {
    digest_index_entry(input, version, id_size, hash);
  }
  while (!input.overrun && input.rest.size() > id_size) {
    const char initial = input.take(4).front();
    const std::string_view extension = input.take(big_endian(input.take(4)));
    // An extension with a capital initial is one that git itself may ignore.
    if (initial < 'A' || initial > 'Z') hash.update(extension);
  }
  if (input.overrun || input.rest.size() != id_size) return std::nullopt;
  return to_hex(hash.finish());
}

}  // namespace

std::string git_index_digest(std::string_view bytes) {
  // The file does not say whether its ids are SHA-1 or SHA-256, but only one size makes it add up.
  for (const std::size_t id_size : {20, 32}) {
    if (std::optional<std::string> digest = digest_index_entries(bytes, id_size)) return std::move(*digest);
  }
  return sha256_hex(bytes);
}

}  // namespace cofferdam::workspace
