#include "workspace/git/index.hpp"

#include <nettle/sha1.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <unordered_map>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "secrets/decode/git_index.hpp"

namespace cofferdam::workspace {
namespace {

using secrets::IndexEntry;
using secrets::IndexFile;
using secrets::open_index;

constexpr std::uint32_t skips_worktree = 0x4000;

std::string two_bytes(std::uint32_t value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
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
    bytes += more == 0 ? two_bytes(entry.flags & ~IndexEntry::has_more_flags)
                       : two_bytes(entry.flags | IndexEntry::has_more_flags) + two_bytes(more);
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
    if ((entry.flags & IndexEntry::has_more_flags) != 0) hash.update(two_bytes(entry.more_flags));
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
    const auto number = [&](std::size_t at) {
      return static_cast<std::uint32_t>(secrets::git_number_at(entry.stat, at, 4));
    };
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
