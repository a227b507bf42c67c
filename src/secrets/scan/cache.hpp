// What an earlier scan of one tree found, so that a file which has not changed is not read again.
#pragma once

#include <sys/stat.h>

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "secrets/detect/detect.hpp"
#include "secrets/scan/messages.hpp"

namespace cofferdam::secrets {

/// One state of one file. No process can set a ctime, so new content always has a new key. The path is part
/// of it because moving a folder changes the rules for its files, but not their ctimes.
struct FileKey {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t ctime_ns = 0;
  std::uint64_t path_hash = 0;

  static FileKey of(const struct stat& status, std::uint64_t path_hash);
  /// Whether a write at `time` or later is sure to change the ctime, coarse as the kernel's clock is.
  [[nodiscard]] bool is_settled(Time time) const;
  friend auto operator<=>(const FileKey&, const FileKey&) = default;
};

struct FileRecord {
  FileKey key;
  FileContent content = FileContent::searched;
  std::vector<Finding> findings;
};

/// Reading is thread-safe. It holds places, kinds and fingerprints, and no value.
class ScanCache {
 public:
  static constexpr int format_version = 1;

  ScanCache() = default;
  /// `terms` stands for whatever else the results depend on. A cache that is damaged, or was written under
  /// other terms or by another version, is empty: it costs a rescan and nothing more.
  static ScanCache parse(std::string_view bytes, std::string_view terms);
  static std::string serialise(std::vector<const FileRecord*> records, std::string_view terms);

  [[nodiscard]] std::size_t size() const { return records_.size(); }
  /// The findings have no path.
  [[nodiscard]] const FileRecord* find(const FileKey& key) const;

 private:
  std::vector<FileRecord> records_;  ///< Sorted by key.
};

/// Writes the cache of one tree, and removes those that have not been written for a month.
Status store_scan_cache(const std::string& path, std::string_view bytes);

}  // namespace cofferdam::secrets
