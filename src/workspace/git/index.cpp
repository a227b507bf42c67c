#include "workspace/git/index.hpp"

#include <nettle/sha1.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <unordered_map>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t index_stat_size = 40;
constexpr std::uint32_t has_more_flags = 0x4000;
constexpr std::uint32_t skips_worktree = 0x4000;
constexpr std::size_t longest_indexed_path = 16384;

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

std::string two_bytes(std::uint32_t value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
}

struct IndexEntry {
  std::string_view stat;  ///< Two times, device, inode, mode, owner, group and size.
  std::string_view id;
  std::uint32_t flags = 0;
  std::uint32_t more_flags = 0;
  std::string_view name;  ///< As it is written, with its NUL. In version 4 it builds on the previous path.
  std::string path;

  [[nodiscard]] std::string_view mode() const { return stat.substr(24, 4); }
};

/// A file whose parts add up.
struct IndexFile {
  std::string_view bytes;
  std::size_t id_size = 0;
  std::uint32_t version = 0;
  std::vector<std::pair<std::string_view, std::string_view>> extensions;  ///< Each one's name, and all of it.

  /// Returns what follows the entries.
  IndexBytes each_entry(const std::function<void(const IndexEntry&)>& visit) const {
    IndexBytes input{bytes.substr(8)};
    IndexEntry entry;
    for (std::uint32_t left = big_endian(input.take(4)); left > 0; --left) {
      read_entry(input, entry);
      if (input.overrun) break;
      visit(entry);
    }
    return input;
  }

  void read_entry(IndexBytes& input, IndexEntry& entry) const {
    const std::size_t start = input.rest.size();
    entry.stat = input.take(index_stat_size);
    entry.id = input.take(id_size);
    entry.flags = big_endian(input.take(2));
    entry.more_flags = (entry.flags & has_more_flags) != 0 ? big_endian(input.take(2)) : 0;
    const std::string_view name = input.rest;
    std::size_t dropped = version == 4 ? 0 : entry.path.size();
    for (bool more = version == 4; more && dropped <= longest_indexed_path;) {
      const std::uint32_t byte = big_endian(input.take(1));
      more = (byte & 0x80) != 0;
      dropped += byte & 0x7F;
      if (more) dropped = (dropped + 1) << 7;
    }
    entry.path.resize(entry.path.size() - std::min(dropped, entry.path.size()));
    entry.path += input.take(input.rest.find('\0'));
    input.take(1);
    input.overrun = input.overrun || entry.path.size() > longest_indexed_path;
    entry.name = name.substr(0, name.size() - input.rest.size());
    if (version != 4) input.take((8 - (start - input.rest.size()) % 8) % 8);
  }
};

std::optional<IndexFile> open_index(std::string_view bytes) {
  if (bytes.size() < 12 || !bytes.starts_with("DIRC")) return std::nullopt;
  // The file does not say whether its ids are SHA-1 or SHA-256, but only one size makes it add up.
  for (const std::size_t id_size : {20, 32}) {
    IndexFile index{bytes, id_size, big_endian(bytes.substr(4, 4))};
    if (index.version < 2 || index.version > 4) break;
    IndexBytes input = index.each_entry([](const IndexEntry& /*entry*/) {});
    while (!input.overrun && input.rest.size() > id_size) {
      const std::string_view start = input.rest;
      const std::string_view name = input.take(4);
      input.take(big_endian(input.take(4)));
      index.extensions.emplace_back(name, start.substr(0, start.size() - input.rest.size()));
    }
    if (!input.overrun && input.rest.size() == id_size) return index;
  }
  return std::nullopt;
}

std::string git_hash(std::string_view bytes, std::size_t id_size) {
  if (id_size != SHA1_DIGEST_SIZE) return sha256(bytes);
  sha1_ctx context{};
  std::array<std::uint8_t, SHA1_DIGEST_SIZE> digest{};
  sha1_init(&context);
  sha1_update(&context, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  sha1_digest(&context, digest.size(), digest.data());
  return {digest.begin(), digest.end()};
}

/// The index with the mark on the entries for which `is_marked` says so.
std::optional<std::string> rewrite_index(const IndexFile& index,
                                         const std::function<bool(const IndexEntry&)>& is_marked) {
  std::string bytes(index.bytes.substr(0, 12));
  bool any_more_flags = false;
  index.each_entry([&](const IndexEntry& entry) {
    const std::uint32_t more = (entry.more_flags & ~skips_worktree) | (is_marked(entry) ? skips_worktree : 0);
    const std::size_t start = bytes.size();
    any_more_flags = any_more_flags || more != 0;
    bytes.append(entry.stat).append(entry.id);
    bytes += more == 0 ? two_bytes(entry.flags & ~has_more_flags)
                       : two_bytes(entry.flags | has_more_flags) + two_bytes(more);
    bytes += entry.name;
    if (index.version != 4) bytes.append((8 - (bytes.size() - start) % 8) % 8, '\0');
  });
  if (index.version != 4) bytes[7] = any_more_flags ? 3 : 2;
  for (const auto& [name, whole] : index.extensions) {
    if (name == "link") return std::nullopt;
    // These two hold offsets into the file, and only speed its reading.
    if (name != "EOIE" && name != "IEOT") bytes += whole;
  }
  return bytes + git_hash(bytes, index.id_size);
}

bool has_mark(const IndexEntry& entry) {
  return (entry.more_flags & skips_worktree) != 0;
}

}  // namespace

std::string git_index_digest(std::string_view bytes) {
  const std::optional<IndexFile> index = open_index(bytes);
  if (!index) return sha256_hex(bytes);
  Sha256 hash;
  hash.update(bytes.substr(4, 8));
  index->each_entry([&](const IndexEntry& entry) {
    hash.update(entry.mode()).update(entry.id).update(two_bytes(entry.flags));
    if ((entry.flags & has_more_flags) != 0) hash.update(two_bytes(entry.more_flags));
    hash.update(entry.name);
  });
  for (const auto& [name, whole] : index->extensions) {
    // An extension with a capital initial is one that git itself may ignore.
    if (name.front() < 'A' || name.front() > 'Z') hash.update(whole.substr(8));
  }
  return to_hex(hash.finish());
}

std::uint64_t path_key(std::string_view path) {
  return std::hash<std::string_view>()(path);
}

std::vector<std::uint64_t> differing_index_paths(std::string_view one, std::string_view other) {
  std::unordered_map<std::uint64_t, std::uint64_t> balance;  // Equal entries cancel each other out.
  for (const std::string_view bytes : {one, other}) {
    const std::optional<IndexFile> index = open_index(bytes);
    if (!index) continue;
    index->each_entry([&](const IndexEntry& entry) {
      const std::string stage = two_bytes(entry.flags & 0x3000);
      balance[path_key(entry.path)] ^= path_key(std::string(entry.id).append(entry.mode()).append(stage));
    });
  }
  std::vector<std::uint64_t> keys;
  for (const auto& [key, left] : balance) {
    if (left != 0) keys.push_back(key);
  }
  return keys;
}

void IndexedFile::fields(Shape& shape) {
  shape.field("path", path);
  shape.field("id", id);
  shape.field("size", size);
  shape.field("modified", modified);
}

std::vector<IndexedFile> find_in_index(std::string_view bytes, const std::vector<std::string>& paths) {
  std::set<std::string> wanted(paths.begin(), paths.end());
  std::vector<IndexedFile> found;
  const std::optional<IndexFile> index = open_index(bytes);
  if (!index) return found;
  index->each_entry([&](const IndexEntry& entry) {
    if (wanted.erase(entry.path) == 0) return;
    const auto number = [&](std::size_t at) { return big_endian(entry.stat.substr(at, 4)); };
    found.push_back(
        {entry.path, to_hex(entry.id), number(36), std::int64_t{number(8)} * 1'000'000'000 + number(12)});
  });
  return found;
}

std::optional<Remarked> mark_in_index(std::string_view bytes, const std::vector<std::string>& paths) {
  const std::optional<IndexFile> index = open_index(bytes);
  if (!index) return std::nullopt;
  std::vector<std::string> marked;
  std::optional<std::string> written = rewrite_index(*index, [&](const IndexEntry& entry) {
    if (has_mark(entry)) return true;
    if (std::ranges::none_of(paths, [&](const std::string& path) { return is_within(entry.path, path); }))
      return false;
    marked.push_back(entry.path);
    return true;
  });
  if (!written) return std::nullopt;
  return Remarked{std::move(*written), std::move(marked)};
}

std::optional<Remarked> unmark_in_index(std::string_view bytes, const std::vector<std::string>& paths) {
  const std::optional<IndexFile> index = open_index(bytes);
  if (!index) return std::nullopt;
  const std::set<std::string> ours(paths.begin(), paths.end());
  std::set<std::string> spoiled = ours;
  const std::string empty_blob = git_hash(std::string_view("blob 0\0", 7), index->id_size);
  std::optional<std::string> written = rewrite_index(*index, [&](const IndexEntry& entry) {
    if (!ours.contains(entry.path)) return has_mark(entry);
    if (has_mark(entry) || entry.id != empty_blob) spoiled.erase(entry.path);
    return false;
  });
  if (!written) return std::nullopt;
  return Remarked{std::move(*written), {spoiled.begin(), spoiled.end()}};
}

}  // namespace cofferdam::workspace
