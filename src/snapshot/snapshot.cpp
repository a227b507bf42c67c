#include "snapshot/snapshot.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/kept.hpp"
#include "ledger/events/secret.hpp"
#include "ledger/events/workspace.hpp"
#include "secrets/scan/samples.hpp"
#include "secrets/scan/worker.hpp"
#include "snapshot/capture.hpp"
#include "snapshot/home.hpp"
#include "snapshot/snapshot_store.hpp"
#include "snapshot/store/unpacker.hpp"
#include "snapshot/store/worker.hpp"
#include "storage/record.hpp"

namespace cofferdam::snapshot {
namespace {

Failure no_such_snapshot(std::string_view reference) {
  return Failure(
      Error{fmt::format("there is no snapshot `{}`, or it has expired; `cofferdam snapshot list` shows yours",
                        printable(reference, 80)),
            Fault::bad_input, ENOENT});
}

/// The texts of a label, as `pack_home_labels` gives them.
struct LabelTexts {
  std::string item;
  std::optional<std::string> written;
  std::optional<std::string> reviewed;

  void fields(Shape& shape) {
    shape.field("item", item);
    shape.field("written_text", written);
    shape.field("reviewed_text", reviewed);
  }
};

/// Memory that is withheld from the home travels in the snapshot too.
Status find_secrets_in_labels(const Json& memory, std::vector<StoredSecret>& found) {
  secrets::ScanWorker worker;
  for (const Json& packed : memory.items()) {
    const LabelTexts label = TRY(storage::decode_stored<LabelTexts>(packed));
    for (const std::optional<std::string>& text : {label.written, label.reviewed}) {
      for (const secrets::Finding& one : TRY(worker.find(from_base64(text.value_or("")).value_or("")))) {
        const auto is_same = [&](const StoredSecret& other) { return other.fingerprint == one.fingerprint; };
        if (std::any_of(found.begin(), found.end(), is_same)) continue;
        found.push_back({label.item + " (see `cofferdam memory list`)", one.kind, one.fingerprint});
      }
    }
  }
  return {};
}

Status require_accepted(const std::vector<StoredSecret>& found, const std::vector<std::string>& accepted) {
  constexpr std::size_t most_listed = 20;
  std::string lines;
  std::size_t count = 0;
  for (const StoredSecret& secret : found) {
    if (std::count(accepted.begin(), accepted.end(), secret.fingerprint) > 0 || ++count > most_listed)
      continue;
    lines += fmt::format("\n  ~/{}: {} {}", printable(secret.path), secret.kind, secret.fingerprint);
  }
  if (count == 0) return {};
  return refuse(
      "nothing was saved, because the home holds {}:{}\nRotate and remove each, or keep one with `--accept "
      "FINGERPRINT`",
      counted(count, "credential"), lines);
}

/// Returns the record that would describe a capture, with the manifest added to the blocks.
Result<SnapshotRecord> describe_capture(const SnapshotStore& store, const ArchiveHeader& about,
                                        Capture& capture) {
  const Manifest manifest{about.name, about.memory, std::move(capture.entries), capture.blocks};
  Compressor compressor;
  SnapshotRecord record{.manifest = TRY(store.blocks().add(manifest.text(), compressor))};
  record.blocks = capture.blocks;
  record.snapshot = {.id = record.manifest.substr(0, SnapshotStore::id_length),
                     .name = about.name,
                     .exposed = capture.secrets};
  // As for the gate, the keys that packages make or ship in an image's root are samples.
  std::erase_if(record.snapshot.exposed, [](const StoredSecret& secret) {
    return is_within(secret.path, image::packed_root_name) &&
           secrets::could_be_self_made({.path = secret.path, .kind = secret.kind});
  });
  TRY(find_secrets_in_labels(about.memory, record.snapshot.exposed));
  for (const Entry& entry : manifest.entries) {
    record.snapshot.files += entry.node.is_leaf() ? 1 : 0;
    record.snapshot.bytes += entry.node.size;
  }
  return record;
}

events::SnapshotItem snapshot_event(const Snapshot& snapshot) {
  return {snapshot.id, snapshot.name, snapshot.owner};
}

Result<Snapshot> commit_snapshot(const SnapshotStore& store, const storage::Account& account,
                                 const SnapshotOptions& options, SnapshotRecord record, Time at) {
  Snapshot& snapshot = record.snapshot;
  TRY(require_accepted(snapshot.exposed, options.accept));
  snapshot.owner = account.owner;
  snapshot.saved = snapshot.used = at;
  snapshot.lifetime = options.lifetime;
  // An exposure is on record before it exists.
  const storage::Recorder note = storage::ledger_recorder(account.state, "");
  for (const StoredSecret& secret : snapshot.exposed) {
    TRY(note(events::SecretStored{secret.kind, secret.fingerprint, "snapshot", snapshot.id}));
  }
  const bool is_import = snapshot.imported;
  if (const auto former = store.record(snapshot.id); former && *former && !(*former)->snapshot.imported) {
    snapshot.imported = false;
  }
  TRY(store.commit(record));
  const events::SnapshotItem item = snapshot_event(snapshot);
  TRY(is_import ? note(events::SnapshotImported{item}) : note(events::SnapshotSaved{item}));
  return snapshot;
}

Result<SnapshotRecord> require_record(const SnapshotStore& store, const std::string& id) {
  std::optional<SnapshotRecord> record = TRY(store.record(id));
  if (!record) return no_such_snapshot(id);
  return std::move(*record);
}

Failure unusable(const Snapshot& snapshot, const Error& error) {
  if (error.fault != Fault::bad_input || error.code != 0) return Failure(error);
  return bad_input(
      "snapshot {} cannot be used, and nothing was changed: {}; save the sandbox again or import a copy",
      snapshot.id, error.message);
}

}  // namespace

void StoredSecret::fields(Shape& shape) {
  storage::encoded_field(shape, "path", path);
  shape.field("kind", kind);
  shape.field("fingerprint", fingerprint);
}

Json Snapshot::to_json() const {
  return Json::object({{"id", id},
                       {"name", name},
                       {"owner", owner},
                       {"saved", format_time(saved)},
                       {"expires", lifetime == Millis(0) ? Json() : Json(format_time(used + lifetime))},
                       {"files", files},
                       {"bytes", bytes},
                       {"imported", imported},
                       {"exposed", encode(exposed)}});
}

Result<Snapshot> Snapshots::save(const storage::SandboxName& name, Time at) const {
  const KeptHome home = TRY(KeptHome::open(account_, name, KeptHome::IfMissing::fail));
  std::ignore = list(at);  // Only to clear away what has expired.
  const SnapshotStore store = TRY(SnapshotStore::open(account_));
  const std::string cache = parent_path(home.path()) + "/blocks.json";
  Result<Snapshot> saved = [&]() -> Result<Snapshot> {
    const ArchiveHeader about{
        .name = name.text(),
        .memory = TRY(memory::pack_home_labels(memory::MemoryLabels(account_), name.text()))};
    const KnownBlocks known = load_known_blocks(cache, store.blocks());
    TRY(image::pack_kept_root(parent_path(home.path()), home.path()));
    Capture capture = TRY(capture_home(home.path(), store.blocks(), known, options_));
    Snapshot snapshot =
        TRY(commit_snapshot(store, account_, options_, TRY(describe_capture(store, about, capture)), at));
    // Without the cache the next save is only slower.
    std::ignore = save_known_blocks(cache, capture.known, store.blocks());
    return snapshot;
  }();
  TRY(remove_tree(join_path(home.path(), image::packed_root_name)));
  TRY(store.abandon());
  return saved;
}

Result<std::vector<Snapshot>> Snapshots::list(Time at) const {
  std::vector<Snapshot> current;
  bool any_expired = false;
  for (SnapshotRecord& record : TRY(SnapshotStore::records(account_))) {
    any_expired = any_expired || record.snapshot.expired(at);
    if (!record.snapshot.expired(at)) current.push_back(std::move(record.snapshot));
  }
  if (!any_expired) return current;

  const SnapshotStore store = TRY(SnapshotStore::open(account_));
  const storage::Recorder note = storage::ledger_recorder(account_.state, "");
  std::vector<std::string> expired;
  for (const SnapshotRecord& record : TRY(SnapshotStore::records(account_))) {
    if (!record.snapshot.expired(at)) continue;
    TRY(note(events::SnapshotExpired{snapshot_event(record.snapshot)}));
    expired.push_back(record.snapshot.id);
  }
  TRY(store.remove(expired));
  return current;
}

Result<Snapshot> Snapshots::find(std::string_view reference, Time at) const {
  constexpr std::size_t shortest_prefix = 4;
  std::vector<Snapshot> by_id;
  std::optional<Snapshot> by_name;
  for (Snapshot& snapshot : TRY(list(at))) {
    if (snapshot.id == reference) return snapshot;
    if (snapshot.name == reference) by_name = snapshot;
    if (reference.size() >= shortest_prefix && snapshot.id.starts_with(reference)) by_id.push_back(snapshot);
  }
  if (by_name) return *by_name;
  if (by_id.size() > 1)
    return bad_input("`{}` is the start of several snapshots' ids; give more of it", reference);
  if (by_id.empty()) return no_such_snapshot(reference);
  return by_id.front();
}

Result<Snapshot> Snapshots::remove(std::string_view reference, Time at) const {
  Result<Snapshot> snapshot = find(reference, at);
  // A whole id works even where a record is too damaged to list.
  const bool is_id = reference.size() == SnapshotStore::id_length && from_hex(reference).has_value();
  if (!snapshot && (snapshot.error().code == ENOENT || !is_id)) return snapshot;
  if (!snapshot) snapshot = Snapshot{.id = std::string(reference), .owner = account_.owner};
  TRY(TRY(SnapshotStore::open(account_)).remove({snapshot->id}));
  TRY(storage::ledger_recorder(account_.state, "")(events::SnapshotDeleted{snapshot_event(*snapshot)}));
  return snapshot;
}

Result<Json> Snapshots::restore(const Snapshot& snapshot, const std::string& folder, Time at) const {
  if (exists(folder)) return fail("{} exists already", printable(folder));
  const SnapshotStore store = TRY(SnapshotStore::open(account_));
  Result<Json> memory = [&]() -> Result<Json> {
    SnapshotRecord record = TRY(require_record(store, snapshot.id));
    Unpacker unpacker = TRY(Unpacker::into(folder));
    Json labels = TRY(unpack_snapshot(store.blocks(), record.manifest, unpacker));
    record.snapshot.used = at;
    TRY(store.write(record));
    return labels;
  }();
  if (memory) return memory;
  TRY(remove_tree(folder));
  return unusable(snapshot, memory.error());
}

Status Snapshots::export_to(const Snapshot& snapshot, int output) const {
  const SnapshotStore store = TRY(SnapshotStore::open(account_));
  const SnapshotRecord record = TRY(require_record(store, snapshot.id));
  const Status written = pack_snapshot(store.blocks(), record.manifest, output);
  if (!written) return unusable(snapshot, written.error());
  return storage::ledger_recorder(account_.state, "")(events::SnapshotExported{snapshot_event(snapshot)});
}

Result<Snapshot> Snapshots::import_from(int input, Time at) const {
  const SnapshotStore store = TRY(SnapshotStore::open(account_));
  Result<Snapshot> imported = [&]() -> Result<Snapshot> {
    Unpacker unpacker = TRY(Unpacker::into(store.scratch()));
    const ArchiveHeader header =
        TRY(unpack_archive(input, options_.max_import, unpacker, options_.max_entries));
    Capture capture = TRY(capture_home(store.scratch(), store.blocks(), {}, options_));
    SnapshotRecord record = TRY(describe_capture(store, header, capture));
    if (record.manifest != header.digest) return bad_input("it was damaged or altered after it was exported");
    record.snapshot.imported = true;
    return commit_snapshot(store, account_, options_, std::move(record), at);
  }();
  TRY(store.abandon());
  if (!imported) return Failure(imported.error().within("the archive was not imported"));
  return imported;
}

}  // namespace cofferdam::snapshot
