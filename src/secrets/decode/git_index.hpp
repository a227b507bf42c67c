// The layout of git's index, as gitformat-index(5) gives it. Its callers are confined workers.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cofferdam::secrets {

/// Takes bytes from the front. Reading past the end gives less, and is remembered.
struct GitBytes {
  std::string_view rest;
  bool overrun = false;

  std::string_view take(std::uint64_t count);
  /// Big-endian.
  std::uint64_t number(std::size_t size);
  /// The "offset encoding".
  std::uint64_t distance();
};

std::uint64_t git_number_at(std::string_view bytes, std::uint64_t at, std::size_t size);

struct IndexEntry {
  static constexpr std::uint32_t has_more_flags = 0x4000;

  std::string_view stat;  ///< Two times, device, inode, mode, owner, group and size.
  std::string_view id;
  std::uint32_t flags = 0;
  std::uint32_t more_flags = 0;
  std::string_view name;  ///< As it is written, with its NUL. In version 4 it builds on the previous path.
  std::string path;

  [[nodiscard]] std::string_view mode() const { return stat.substr(24, 4); }
};

struct IndexFile {
  std::string_view bytes;
  std::size_t id_size = 0;
  std::uint64_t version = 0;
  std::vector<std::pair<std::string_view, std::string_view>> extensions;  ///< Each one's name, and all of it.

  /// Returns what follows the entries.
  GitBytes each_entry(const std::function<void(const IndexEntry&)>& visit) const;
};

/// Nothing unless the file's parts add up. The result points into `bytes`.
std::optional<IndexFile> open_index(std::string_view bytes);

}  // namespace cofferdam::secrets
