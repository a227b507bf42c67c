// Searches a tree of files for credentials. The caller's process lists and opens the files, and a confined
// worker reads them; one is started only for what the cache does not know.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "secrets/detect/detect.hpp"
#include "secrets/scan/worker.hpp"

namespace cofferdam::secrets {

/// The usual `ScanOptions::cache_folder`, within the state folder.
inline constexpr std::string_view scan_cache_name = "scan";

struct ScanOptions {
  /// Files and folders to leave out, relative to the root. They are not counted as skipped.
  std::vector<std::string> exclude;
  /// Values to find whatever their format: in any spelling that Matcher knows, and plain in git's objects.
  /// Borrowed.
  std::vector<std::string_view> known;
  std::uint64_t max_file_size = std::uint64_t{64} << 20;
  /// A private folder that remembers results by device, inode, size and ctime. Empty for no cache.
  std::string cache_folder;
  bool refresh_cache = false;  ///< Read every file again, whatever the cache says.
  /// Called on the caller's thread with the number of files read, and of files to read. While the tree
  /// is still being listed, the total is 0.
  std::function<void(std::size_t done, std::size_t total)> progress;
  /// For the caller's thread, so that several steps share one process. Null for one of the scan's own.
  ScanWorker* worker = nullptr;
};

/// Files whose content was not searched, by cause.
struct Skipped {
  std::size_t opaque = 0;  ///< Programs, archives, media and git's objects.
  std::size_t too_large = 0;
  std::size_t unreadable = 0;  ///< A folder that cannot be listed counts as one.

  [[nodiscard]] std::size_t total() const { return opaque + too_large + unreadable; }
  /// "3 files skipped (2 compiled or compressed, 1 too large)".
  [[nodiscard]] std::string describe() const;
};

struct ScanResult {
  std::vector<Finding> findings;  ///< By path and line. Each path starts with the root as it was given.
  std::size_t files = 0;          ///< Searched, now or by an earlier scan.
  std::size_t cached = 0;         ///< Not opened, because the cache knew them.
  Skipped skipped;
  /// For each unreadable file that a chmod of ours would open, the real path to change.
  std::vector<std::string> locked;

  void add(ScanResult other);
};

/// `root` is a file or a folder, and may be a symlink; none beneath it is followed. Devices, sockets, FIFOs
/// and kernel file systems are passed over. A missing root is bad input. A large tree is read by several
/// threads, which have ended on return. If a worker fails, so does the scan.
Result<ScanResult> scan(const std::string& root, const ScanOptions& options = {});

/// As `scan` reads files, but with the values. What cannot be read is left out.
Result<std::vector<Detection>> detect_in_files(const std::vector<std::string>& paths,
                                               const ScanOptions& options);

}  // namespace cofferdam::secrets
