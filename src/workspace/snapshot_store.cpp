#include "workspace/snapshot_store.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "workspace/capture.hpp"
#include "workspace/record.hpp"

namespace cofferdam::workspace {
namespace {

std::string record_path(const Account& account, const std::string& id) {
  return fmt::format("{}/records/{}.json", account.folder("snapshots"), id);
}

Result<std::optional<SnapshotRecord>> load_snapshot_record(const Account& account, const std::string& id) {
  const Json json = TRY(read_record(record_path(account, id), snapshot_version));
  if (json.is_null()) return std::nullopt;
  const std::optional<Time> saved = parse_time(json["saved"].text());
  const std::optional<Time> used = parse_time(json["used"].text());
  const std::string& manifest = json["manifest"].text();
  if (!saved || !used || !is_digest(manifest) || manifest.substr(0, SnapshotStore::id_length) != id) {
    return bad_input("{} is damaged", record_path(account, id));
  }
  return SnapshotRecord{{.id = id,
                         .name = json["name"].text(),
                         .owner = account.owner,
                         .saved = *saved,
                         .used = *used,
                         .lifetime = Millis(json["lifetime"].to_int().value_or(0)),
                         .files = static_cast<std::uint64_t>(json["files"].to_int().value_or(0)),
                         .bytes = static_cast<std::uint64_t>(json["bytes"].to_int().value_or(0)),
                         .imported = json["imported"].is_true(),
                         .exposed = secrets_from_json(json["exposed"])},
                        manifest,
                        json["blocks"].texts()};
}

}  // namespace

SnapshotStore::SnapshotStore(Account account, std::string folder, Fd lock)
    : account_(std::move(account)), folder_(std::move(folder)), lock_(std::move(lock)), blocks_(folder_) {}

Result<SnapshotStore> SnapshotStore::open(const Account& account) {
  TRY(make_folders(account.folder("snapshots") + "/records"));
  const std::string folder = TRY(real_path(account.folder("snapshots")));
  SnapshotStore store(account, folder, TRY(lock_file(folder + "/lock")));
  TRY(store.abandon());
  if (exists(folder + "/unswept")) TRY(store.sweep());
  return store;
}

Result<std::vector<SnapshotRecord>> SnapshotStore::records(const Account& account) {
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

Result<Manifest> SnapshotStore::manifest(const SnapshotRecord& record) const {
  return Manifest::parse(TRY(blocks_.read(record.manifest, max_manifest)));
}

Status SnapshotStore::write(const SnapshotRecord& record) const {
  const Snapshot& snapshot = record.snapshot;
  return write_record(record_path(account_, snapshot.id), snapshot_version,
                      Json::object({{"name", snapshot.name},
                                    {"saved", format_time(snapshot.saved)},
                                    {"used", format_time(snapshot.used)},
                                    {"lifetime", snapshot.lifetime.count()},
                                    {"files", snapshot.files},
                                    {"bytes", snapshot.bytes},
                                    {"imported", snapshot.imported},
                                    {"exposed", secrets_to_json(snapshot.exposed)},
                                    {"manifest", record.manifest},
                                    {"blocks", record.blocks}}));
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

}  // namespace cofferdam::workspace
