#include "secrets/decode/git_index.hpp"

#include <algorithm>

namespace cofferdam::secrets {
namespace {

void read_index_entry(const IndexFile& index, GitBytes& input, IndexEntry& entry) {
  constexpr std::size_t stat_size = 40;
  constexpr std::size_t longest_path = 16384;
  const std::size_t start = input.rest.size();
  entry.stat = input.take(stat_size);
  entry.id = input.take(index.id_size);
  entry.flags = static_cast<std::uint32_t>(input.number(2));
  entry.more_flags =
      static_cast<std::uint32_t>(input.number((entry.flags & IndexEntry::has_more_flags) != 0 ? 2 : 0));
  const std::string_view name = input.rest;
  const std::uint64_t dropped = index.version == 4 ? input.distance() : entry.path.size();
  entry.path.resize(entry.path.size() - std::min<std::uint64_t>(dropped, entry.path.size()));
  entry.path += input.take(input.rest.find('\0'));
  input.take(1);
  input.overrun = input.overrun || entry.path.size() > longest_path;
  entry.name = name.substr(0, name.size() - input.rest.size());
  if (index.version != 4) input.take((8 - (start - input.rest.size()) % 8) % 8);
}

}  // namespace

std::string_view GitBytes::take(std::uint64_t count) {
  overrun = overrun || count > rest.size();
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(taken.size());
  return taken;
}

std::uint64_t GitBytes::number(std::size_t size) {
  std::uint64_t value = 0;
  for (const char byte : take(size)) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

std::uint64_t GitBytes::distance() {
  std::uint64_t byte = number(1);
  std::uint64_t value = byte & 0x7f;
  while ((byte & 0x80) != 0) {
    // Git takes an overflow for damage too.
    overrun = overrun || (value + 1) >> 57 != 0;
    byte = number(1);
    value = (value + 1) << 7 | (byte & 0x7f);
  }
  return value;
}

std::uint64_t git_number_at(std::string_view bytes, std::uint64_t at, std::size_t size) {
  return GitBytes{bytes.substr(std::min<std::uint64_t>(at, bytes.size()))}.number(size);
}

GitBytes IndexFile::each_entry(const std::function<void(const IndexEntry&)>& visit) const {
  GitBytes input{bytes.substr(8)};
  IndexEntry entry;
  for (std::uint64_t left = input.number(4); left > 0; --left) {
    read_index_entry(*this, input, entry);
    if (input.overrun) break;
    visit(entry);
  }
  return input;
}

std::optional<IndexFile> open_index(std::string_view bytes) {
  if (bytes.size() < 12 || !bytes.starts_with("DIRC")) return std::nullopt;
  // The file does not say whether its ids are SHA-1 or SHA-256, but only one size makes it add up.
  for (const std::size_t id_size : {20, 32}) {
    IndexFile index{bytes, id_size, git_number_at(bytes, 4, 4)};
    if (index.version < 2 || index.version > 4) break;
    GitBytes input = index.each_entry([](const IndexEntry& /*entry*/) {});
    while (!input.overrun && input.rest.size() > id_size) {
      const std::string_view start = input.rest;
      const std::string_view name = input.take(4);
      input.take(input.number(4));
      index.extensions.emplace_back(name, start.substr(0, start.size() - input.rest.size()));
    }
    if (!input.overrun && input.rest.size() == id_size) return index;
  }
  return std::nullopt;
}

}  // namespace cofferdam::secrets
