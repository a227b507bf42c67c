// Snapshots of a named sandbox's home: content-addressed, compressed, and verified whenever they are read.
// docs/reference/snapshots.md describes the format.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "snapshot/store/manifest.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::snapshot {

struct SnapshotOptions {
  /// Counted from when a snapshot was saved or last restored. Zero is for ever.
  Millis lifetime = std::chrono::days(30);
  /// Fingerprints of credentials that may be saved.
  std::vector<std::string> accept;
  /// The most that an imported archive may unpack to.
  std::uint64_t max_import = std::uint64_t{8} << 30;
  /// The most files, folders and links in a home that is saved or imported.
  std::size_t max_entries = max_snapshot_entries;
  /// For compressing and scanning; 0 is one for each processor.
  unsigned threads = 0;
  /// Called with bytes done and bytes in all, on one thread at a time. May be empty.
  std::function<void(std::size_t, std::size_t)> progress;
};

/// A credential found in a home. Never its value.
struct StoredSecret {
  std::string path;
  std::string kind;
  std::string fingerprint;

  void fields(Shape& shape);
};

struct Snapshot {
  std::string id;
  std::string name;  ///< Of the sandbox that it was taken from.
  std::string owner;
  Time saved;
  Time used;  ///< When it was last saved or restored.
  Millis lifetime{0};
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  bool imported = false;
  std::vector<StoredSecret> exposed;  ///< Credentials that were accepted into it. They should be rotated.

  [[nodiscard]] bool expired(Time at) const { return lifetime != Millis(0) && at >= used + lifetime; }
  /// `{id, name, owner, saved, expires, files, bytes, imported, exposed: [{path, kind, fingerprint}]}`.
  [[nodiscard]] Json to_json() const;
};

/// One owner's snapshots. Holds nothing open; safe from any thread and process. A `reference` is an id, the
/// start of one, or a sandbox's name, which means its latest snapshot. One that is unknown, expired or
/// another owner's is bad input with the code ENOENT. `save`, `remove` and `import_from` write their
/// `snapshot.*` and `secret.stored` events to the ledger themselves.
class Snapshots {
 public:
  explicit Snapshots(storage::Account account, SnapshotOptions options = {})
      : account_(std::move(account)), options_(std::move(options)) {}

  /// Refuses while a run uses the sandbox, and if its home holds a credential that is not accepted. Saving an
  /// unchanged home gives the same id again.
  Result<Snapshot> save(const storage::SandboxName& name, Time at = now()) const;
  /// Oldest first. Removes those that have expired.
  [[nodiscard]] Result<std::vector<Snapshot>> list(Time at = now()) const;
  [[nodiscard]] Result<Snapshot> find(std::string_view reference, Time at = now()) const;
  Result<Snapshot> remove(std::string_view reference, Time at = now()) const;

  /// Unpacks into `folder`, which must not exist, and returns what the snapshot says of its memory files.
  /// After an error the folder does not exist.
  Result<Json> restore(const Snapshot& snapshot, const std::string& folder, Time at = now()) const;

  /// Writes a tar archive compressed with zstd.
  Status export_to(const Snapshot& snapshot, int output) const;
  /// Reads what `export_to` wrote. A damaged or hostile archive is bad input, and changes nothing.
  Result<Snapshot> import_from(int input, Time at = now()) const;

  [[nodiscard]] const std::string& state() const { return account_.state; }

 private:
  storage::Account account_;
  SnapshotOptions options_;
};

}  // namespace cofferdam::snapshot
