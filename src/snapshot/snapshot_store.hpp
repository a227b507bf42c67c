// One owner's snapshots on disk. A snapshot exists once its record does, which is written last.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.hpp"
#include "snapshot/snapshot.hpp"
#include "snapshot/store/manifest.hpp"

namespace cofferdam::snapshot {

struct SnapshotRecord {
  Snapshot snapshot;
  std::string manifest;             ///< The digest of the manifest's block. The id is its start.
  std::vector<std::string> blocks;  ///< Repeated here, so that clearing up reads no manifest.
};

/// Holds the store's lock. Not thread-safe.
class SnapshotStore {
 public:
  static constexpr std::size_t id_length = 24;

  /// Waits for the lock, and clears away what a killed save left behind.
  static Result<SnapshotStore> open(const storage::Account& account);
  /// Needs no lock. Oldest first.
  static Result<std::vector<SnapshotRecord>> records(const storage::Account& account);

  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  /// For unpacking an archive. It does not exist yet.
  [[nodiscard]] std::string scratch() const { return folder_ + "/unpacked"; }
  /// Nothing if there is no such record.
  [[nodiscard]] Result<std::optional<SnapshotRecord>> record(const std::string& id) const;

  Status write(const SnapshotRecord& record) const;
  /// Publishes the new blocks, and then the record.
  Status commit(const SnapshotRecord& record) const;
  /// Removes the records, and every block that no other needs.
  Status remove(const std::vector<std::string>& ids) const;
  /// Drops all that was not committed.
  Status abandon() const;

 private:
  SnapshotStore(storage::Account account, std::string folder, Fd lock);
  Status sweep() const;

  storage::Account account_;
  std::string folder_;
  Fd lock_;
  Blocks blocks_;
};

}  // namespace cofferdam::snapshot
