#include "snapshot/snapshot_store.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "storage/record.hpp"

namespace cofferdam::snapshot {
namespace {

std::string record_path(const storage::Account& account, const std::string& id) {
  return fmt::format("{}/records/{}.json", account.folder("snapshots"), id);
}

/// records/ID.json, which spells its times out.
struct StoredRecord {
  SnapshotRecord record;
  std::string saved;
  std::string used;

  void fields(Shape& shape) {
    Snapshot& snapshot = record.snapshot;
    shape.field("name", snapshot.name);
    shape.field("saved", saved);
    shape.field("used", used);
    shape.field("lifetime", snapshot.lifetime);
    shape.field("files", snapshot.files);
    shape.field("bytes", snapshot.bytes);
    shape.field("imported", snapshot.imported);
    shape.field("exposed", snapshot.exposed);
    shape.field("manifest", record.manifest);
    shape.field("blocks", record.blocks);
  }
};

Result<std::optional<SnapshotRecord>> load_snapshot_record(const storage::Account& account,
                                                           const std::string& id) {
  std::optional<StoredRecord> stored =
      TRY(storage::read_stored<StoredRecord>(record_path(account, id), snapshot_version));
  if (!stored) return std::nullopt;
  const std::optional<Time> saved = parse_time(stored->saved);
  const std::optional<Time> used = parse_time(stored->used);
  SnapshotRecord& record = stored->record;
  if (!saved || !used || !storage::is_digest(record.manifest) ||
      record.manifest.substr(0, SnapshotStore::id_length) != id) {
    return bad_input("{} is damaged", record_path(account, id));
  }
  record.snapshot.id = id;
  record.snapshot.owner = account.owner;
  record.snapshot.saved = *saved;
  record.snapshot.used = *used;
  return std::move(record);
}

}  // namespace

SnapshotStore::SnapshotStore(storage::Account account, std::string folder, Fd lock)
    : account_(std::move(account)), folder_(std::move(folder)), lock_(std::move(lock)), blocks_(folder_) {}

Result<SnapshotStore> SnapshotStore::open(const storage::Account& account) {
  TRY(make_folders(account.folder("snapshots") + "/records"));
  const std::string folder = TRY(real_path(account.folder("snapshots")));
  SnapshotStore store(account, folder, TRY(lock_file(folder + "/lock")));
  TRY(store.abandon());
  if (exists(folder + "/unswept")) TRY(store.sweep());
  return store;
}

Result<std::vector<SnapshotRecord>> SnapshotStore::records(const storage::Account& account) {
  constexpr std::string_view ending = ".json";
  std::vector<SnapshotRecord> found;
  const Result<std::vector<FolderEntry>> entries = list_folder(account.folder("snapshots") + "/records");
  if (!entries && entries.error().code == ENOENT) return found;
  if (!entries) return Failure(entries.error());
  for (const FolderEntry& entry : *entries) {
    if (entry.name.size() != id_length + ending.size() || !entry.name.ends_with(ending)) continue;
    const std::string id = entry.name.substr(0, id_length);
    Result<std::optional<SnapshotRecord>> record = load_snapshot_record(account, id);
    if (!record) {
      record.error().message += fmt::format(" (`cofferdam snapshot delete {}` removes it)", id);
      return Failure(record.error());
    }
    if (*record) found.push_back(std::move(**record));
  }
  std::stable_sort(found.begin(), found.end(), [](const SnapshotRecord& one, const SnapshotRecord& other) {
    return one.snapshot.saved < other.snapshot.saved;
  });
  return found;
}

Result<std::optional<SnapshotRecord>> SnapshotStore::record(const std::string& id) const {
  return load_snapshot_record(account_, id);
}

Status SnapshotStore::write(const SnapshotRecord& record) const {
  const StoredRecord stored{record, format_time(record.snapshot.saved), format_time(record.snapshot.used)};
  return storage::write_record(record_path(account_, record.snapshot.id), snapshot_version, encode(stored));
}

Status SnapshotStore::commit(const SnapshotRecord& record) const {
  TRY(write_file(folder_ + "/unswept", "", 0600, Durability::cached));
  TRY(blocks_.publish());
  TRY(write(record));
  return remove_tree(folder_ + "/unswept");
}

Status SnapshotStore::remove(const std::vector<std::string>& ids) const {
  for (const std::string& id : ids) {
    // Renaming needs no room, so a snapshot can be deleted from a full disk.
    if (::rename(record_path(account_, id).c_str(), (folder_ + "/unswept").c_str()) != 0 && errno != ENOENT) {
      return fail_errno("cannot remove snapshot {}", id);
    }
  }
  return sweep();
}

Status SnapshotStore::sweep() const {
  const Result<std::vector<SnapshotRecord>> kept = records(account_);
  // A record that cannot be read may need any block.
  if (!kept) return {};
  std::set<std::string> needed;
  for (const SnapshotRecord& record : *kept) {
    needed.insert(record.manifest);
    needed.insert(record.blocks.begin(), record.blocks.end());
  }
  TRY(blocks_.remove_all_but(needed));
  return remove_tree(folder_ + "/unswept");
}

Status SnapshotStore::abandon() const {
  TRY(remove_tree(scratch()));
  return blocks_.reset();
}

}  // namespace cofferdam::snapshot
