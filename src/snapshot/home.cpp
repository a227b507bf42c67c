#include "snapshot/home.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <sys/file.h>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "image/kept.hpp"
#include "storage/record.hpp"

namespace cofferdam::snapshot {
namespace {

constexpr int watch_version = 1;

/// Whoever made the archive chose its labels too, so all of its memory files are untrusted.
Result<std::vector<memory::Label>> label_imported_memory(const memory::MemoryLabels& store,
                                                         const std::string& name, const std::string& folder,
                                                         const Snapshot& snapshot,
                                                         const memory::MemoryOptions& memory) {
  std::vector<memory::Label> labels;
  for (const auto& [path, file] : TRY(memory::HomeWatch::start(folder, memory, "/home", "")).before) {
    memory::Label label{.kind = memory::MemoryKind::home,
                        .scope = name,
                        .item = path,
                        .sources = {"imported snapshot " + snapshot.id},
                        .state = memory::LabelState::visible,
                        .written_link = file.is_link};
    label.written = TRY(store.keep_text(file.text));
    labels.push_back(std::move(label));
  }
  return labels;
}

Failure home_is_in_use(const storage::SandboxName& name) {
  return refuse("the sandbox `{}` is in use by another run; wait for it to end, or use another --name",
                name.text());
}

Status remove_sandbox_folder(const std::string& folder) {
  TRY(image::remove_kept_root(folder));
  return remove_tree(folder);
}

Status swap_in(const std::string& incoming, const std::string& home) {
  const Fd folder = TRY(open_file(incoming, O_RDONLY | O_DIRECTORY));
  if (::syncfs(folder.get()) != 0 ||
      ::renameat2(AT_FDCWD, incoming.c_str(), AT_FDCWD, home.c_str(), RENAME_EXCHANGE) != 0) {
    return fail_errno("cannot replace {}", home);
  }
  return {};
}

}  // namespace

KeptHome::KeptHome(const storage::Account& account, std::string name, std::string folder, Fd lock)
    : store_(account), name_(std::move(name)), folder_(std::move(folder)), lock_(std::move(lock)) {}

std::string KeptHome::path_of(const storage::Account& account, const storage::SandboxName& name) {
  return fmt::format("{}/{}/home", account.folder("sandboxes"), name.text());
}

Result<KeptHome> KeptHome::open(const storage::Account& account, const storage::SandboxName& name,
                                IfMissing if_missing) {
  const std::string path = path_of(account, name);
  if (if_missing == IfMissing::fail && !exists(path)) {
    return Failure(Error{
        fmt::format("no sandbox is named `{0}`; `cofferdam run --name {0} -- CMD` makes one", name.text()),
        Fault::bad_input, ENOENT});
  }
  TRY(make_folders(path));
  const std::string folder = TRY(real_path(parent_path(path)));
  Result<Fd> lock = lock_file(folder + "/lock", LockWait::give_up);
  if (!lock && lock.error().fault == Fault::refused) return home_is_in_use(name);
  KeptHome home(account, name.text(), folder, TRY(std::move(lock)));
  TRY(home.settle_leftovers(account));
  return home;
}

Result<KeptHome> KeptHome::share(const storage::Account& account, const storage::SandboxName& name,
                                 const std::string& run) {
  TRY(make_folders(path_of(account, name)));
  const std::string folder = TRY(real_path(parent_path(path_of(account, name))));
  KeptHome home(account, name.text(), folder, TRY(open_file(folder + "/lock", O_RDWR | O_CREAT)));
  home.sharer_ = run;
  const Fd turn = TRY(home.take_turn());
  if (flock(home.lock_.get(), LOCK_EX | LOCK_NB) == 0) TRY(home.settle_leftovers(account));
  if (flock(home.lock_.get(), LOCK_SH | LOCK_NB) != 0) return home_is_in_use(name);
  TRY(make_folders(folder + "/runs"));
  TRY(open_file(folder + "/runs/" + run, O_WRONLY | O_CREAT));
  return home;
}

Status KeptHome::settle_leftovers(const storage::Account& account) {
  watch_ = TRY(saved_watch());
  TRY(settle(storage::ledger_recorder(account.state, watch_ ? watch_->run : ""), nullptr));
  return {};
}

Result<Fd> KeptHome::take_turn() const {
  return sharer_.empty() ? Fd() : lock_file(folder_ + "/turn");
}

Result<std::optional<memory::HomeWatch>> KeptHome::saved_watch() const {
  const Json saved = TRY(storage::read_record(folder_ + "/watch.json", watch_version));
  if (saved.is_null()) return std::nullopt;
  return TRY(memory::HomeWatch::from_json(saved));
}

Result<KeptHome> KeptHome::for_one_run(const storage::Account& account, const std::string& run) {
  TRY(make_folders(account.folder("restored")));
  const std::string area = TRY(real_path(account.folder("restored")));
  const Fd turn = TRY(lock_file(area + ".lock"));
  for (const FolderEntry& other : TRY(list_folder(area))) {
    const std::string folder = join_path(area, other.name);
    if (lock_file(folder + "/lock", LockWait::give_up))
      TRY(remove_sandbox_folder(folder));  // Its run was killed.
  }
  const std::string folder = join_path(area, run);
  TRY(make_folders(folder + "/home"));
  return KeptHome(account, "", folder, TRY(lock_file(folder + "/lock")));
}

Status KeptHome::restore(const Snapshots& snapshots, const Snapshot& snapshot,
                         const memory::MemoryOptions& memory) {
  const auto restore_root = [&](const std::string& home) {
    return image::restore_kept_root(snapshots.state(), folder_, home,
                                    snapshot.imported ? "imported snapshot " + snapshot.id : "");
  };
  if (name_.empty()) {
    TRY(remove_tree(path()));
    const Json packed = TRY(snapshots.restore(snapshot, path()));
    TRY(restore_root(path()));
    for (const Json& item : packed.items()) unnamed_labels_.push_back(TRY(memory::Label::from_json(item)));
    return {};
  }
  const std::string incoming = folder_ + "/incoming";
  TRY(remove_tree(incoming));
  std::vector<memory::Label> labels =
      TRY(memory::unpack_home_labels(store_, name_, TRY(snapshots.restore(snapshot, incoming))));
  if (snapshot.imported && memory.mode != memory::MemoryMode::off) {
    for (memory::Label& label : TRY(label_imported_memory(store_, name_, incoming, snapshot, memory))) {
      labels.push_back(std::move(label));
    }
  }
  std::vector<memory::Label> stale = TRY(store_.list(memory::MemoryKind::home, name_));
  for (const memory::Label& label : labels)
    std::erase_if(stale, [&](const memory::Label& old) { return old.item == label.item; });
  // In this order a crash leaves too many labels, and never too few.
  TRY(store_.put(labels));
  TRY(restore_root(incoming));
  TRY(swap_in(incoming, path()));
  TRY(store_.remove(stale));
  return remove_tree(incoming);
}

Result<std::vector<memory::Label>> KeptHome::labels_in_view() const {
  std::vector<memory::Label> labels =
      name_.empty() ? unnamed_labels_ : TRY(store_.list(memory::MemoryKind::home, name_));
  std::erase_if(labels,
                [](const memory::Label& label) { return label.state != memory::LabelState::visible; });
  return labels;
}

Status KeptHome::watch(memory::HomeWatch watch) {
  if (name_.empty()) return {};
  const Fd turn = TRY(take_turn());
  watch_ = TRY(saved_watch());
  if (watch_) {
    watch_->absorb(watch);
  } else {
    watch_ = std::move(watch);
  }
  return save_watch();
}

Status KeptHome::save_watch() const {
  return storage::write_record(folder_ + "/watch.json", watch_version, watch_->to_json());
}

Result<std::vector<std::string>> KeptHome::add_taint(const std::string& source) {
  std::vector<std::string> others;
  const auto is_known = [&] {
    return !watch_ || watch_->taint.size() >= memory::MemoryLabels::max_sources ||
           std::ranges::count(watch_->taint, source) > 0;
  };
  if (is_known()) return others;
  const Fd turn = TRY(take_turn());
  if (turn) watch_ = TRY(saved_watch());
  if (is_known()) return others;
  watch_->taint.push_back(source);
  TRY(save_watch());
  for (const FolderEntry& entry : turn ? TRY(list_folder(folder_ + "/runs")) : std::vector<FolderEntry>()) {
    if (entry.name != sharer_) others.push_back(entry.name);
  }
  return others;
}

Result<std::vector<std::string>> KeptHome::shared_taint() const {
  if (sharer_.empty()) return std::vector<std::string>();
  return TRY(saved_watch()).value_or(memory::HomeWatch()).taint;
}

Result<memory::HomeOutcome> KeptHome::close(const storage::Recorder& record, const secrets::Matcher* known) {
  if (name_.empty()) TRY(remove_sandbox_folder(folder_));
  if (sharer_.empty()) return settle(record, known);
  const Fd turn = TRY(take_turn());
  const Fd lock =
      std::move(lock_);  // Given up before the turn is, or two that leave at once would each see the other.
  TRY(remove_tree(folder_ + "/runs/" + sharer_));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return memory::HomeOutcome();
  watch_ = TRY(saved_watch());
  return settle(record, known);
}

Result<memory::HomeOutcome> KeptHome::settle(const storage::Recorder& record, const secrets::Matcher* known) {
  TRY(remove_tree(folder_ + "/runs"));
  if (!watch_) return memory::HomeOutcome();
  memory::HomeOutcome outcome =
      TRY(memory::settle_home_memory(*watch_, path(), name_, store_, record, known));
  watch_.reset();
  TRY(remove_tree(folder_ + "/watch.json"));
  return outcome;
}

bool is_home_in_use(const storage::Account& account, const storage::SandboxName& name) {
  const Result<Fd> lock =
      lock_file(parent_path(KeptHome::path_of(account, name)) + "/lock", LockWait::give_up);
  return !lock && lock.error().fault == Fault::refused;
}

Status remove_kept_home(const storage::Account& account, const storage::SandboxName& name) {
  const Result<KeptHome> home = KeptHome::open(account, name, KeptHome::IfMissing::fail);
  if (!home) return home.error().code == ENOENT ? Status() : Failure(home.error());
  TRY(remove_sandbox_folder(parent_path(home->path())));
  const memory::MemoryLabels store(account);
  return store.remove(TRY(store.list(memory::MemoryKind::home, name.text())));
}

}  // namespace cofferdam::snapshot
