#include "workspace/stage/stage.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/layers/owner.hpp"
#include "storage/record.hpp"

namespace cofferdam::workspace {
namespace {

constexpr int stage_version = 1;
constexpr std::array<std::string_view, 3> shelf_names = {"active", "waiting", "applied"};

std::string shelf_folder(const std::string& state, Shelf shelf) {
  return fmt::format("{}/stages/{}", state, shelf_names.at(static_cast<std::size_t>(shelf)));
}

std::string spent_folder(const std::string& state) {
  return state + "/stages/spent";
}

/// changes.json.
struct Journal {
  std::vector<Change> changes;

  void fields(Shape& shape) { shape.field("changes", changes); }
};

Result<Fd> lock_stage_folder(const std::string& folder, LockWait wait) {
  Fd lock = TRY(open_file(folder, O_RDONLY | O_DIRECTORY));
  while (::flock(lock.get(), LOCK_EX | (wait == LockWait::block ? 0 : LOCK_NB)) != 0) {
    if (errno == EWOULDBLOCK) {
      return refuse(
          "run {} is still going, or another command is using its changes; try again when it has ended",
          file_name(folder));
    }
    if (errno != EINTR) return fail_errno("cannot lock {}", printable(folder));
  }
  return lock;
}

bool is_older_than(const std::string& path, Time limit) {
  const std::optional<struct stat> status = status_of(path);
  return status && status->st_mtime < to_millis(limit) / 1000;
}

}  // namespace

void Mask::fields(Shape& shape) {
  shape.field("root", root);
  storage::encoded_field(shape, "index", index);
  storage::encoded_field(shape, "paths", paths);
  shape.sparse("stamp", stamp);
}

void StageHeader::fields(Shape& shape) {
  shape.field("run", run);
  storage::encoded_field(shape, "owner", owner);
  storage::encoded_field(shape, "roots", roots);
  shape.field("started", started);
  shape.defaulted("live", live);
  shape.sparse("mediated", mediated);
  shape.defaulted("review", review);
  storage::encoded_field(shape, "protect", protection.patterns);
  storage::encoded_field(shape, "protect_paths", protection.paths);
  shape.field("memory_mode", protection.memory.mode);
  storage::encoded_field(shape, "memory_files", protection.memory.files);
  storage::encoded_field(shape, "home", protection.home);
  storage::encoded_field(shape, "guarded", guarded);
  shape.defaulted("taint", taint);
  shape.field("scratch", scratch);
  storage::sparse_encoded_field(shape, "head", head);
  shape.sparse("masks", masks);
}

Stage::Stage(std::string state, StageHeader header, Shelf shelf, Fd lock)
    : state_(std::move(state)), header_(std::move(header)), shelf_(shelf), lock_(std::move(lock)) {}

Result<Stage> Stage::create(const std::string& state, StageHeader header) {
  const std::string folder = join_path(shelf_folder(state, Shelf::active), header.run);
  TRY(make_folders(folder));
  header.scratch = ".cofferdam-" + random_hex(16);
  Fd lock = TRY(lock_stage_folder(folder, LockWait::block));
  Stage stage(TRY(real_path(state)), std::move(header), Shelf::active, std::move(lock));
  for (std::size_t root = 0; root < stage.header_.roots.size(); ++root) {
    // The upper folder stands for the workspace itself, so it needs that folder's mode.
    const std::optional<struct stat> lower = status_of(stage.header_.roots[root]);
    if (!lower || ::mkdirat(stage.lock_.get(), upper(root).c_str(), 0700) != 0 ||
        ::fchmodat(stage.lock_.get(), upper(root).c_str(), (lower->st_mode & 03777) | S_IRWXU, 0) != 0 ||
        ::mkdirat(stage.lock_.get(), work(root).c_str(), 0700) != 0) {
      return fail_errno("cannot make a stage in {}", printable(folder));
    }
  }
  TRY(stage.save_header(Durability::cached));
  return stage;
}

Result<StageHeader> Stage::peek(const std::string& state, Shelf shelf, const std::string& run) {
  const std::string path = fmt::format("{}/{}/stage.json", shelf_folder(state, shelf), run);
  std::optional<StageHeader> header = TRY(storage::read_stored<StageHeader>(path, stage_version));
  if (!header) return Failure(Error{"run " + printable(run) + " has no changes", Fault::bad_input, ENOENT});
  const auto is_astray = [&](const Mask& mask) {
    return mask.root >= header->roots.size() || !storage::is_plain_path(mask.index) || mask.paths.empty();
  };
  if (header->roots.empty() || !storage::is_plain_path(header->scratch) ||
      std::ranges::any_of(header->masks, is_astray))
    return Failure(bad_input("damaged: it is incomplete").error().in_file(path));
  header->run = run;
  return std::move(*header);
}

Result<Stage> Stage::open(const std::string& state, const std::string& run) {
  for (const Shelf shelf : {Shelf::active, Shelf::waiting, Shelf::applied}) {
    const std::string folder = join_path(shelf_folder(state, shelf), run);
    if (!exists(folder)) continue;
    Fd lock = TRY(lock_stage_folder(folder, LockWait::give_up));
    Result<StageHeader> header = peek(state, shelf, run);
    if (!header && header.error().code == ENOENT) {
      // A crash while it was being made or removed left this behind, unless it is being made right now.
      if (is_older_than(folder, now() - std::chrono::minutes(1))) TRY(remove_tree(folder));
      continue;
    }
    StageHeader loaded = TRY(std::move(header));
    // An interrupted run of an image may have left files of its other users.
    for (std::size_t root = 0; shelf == Shelf::active && root < loaded.roots.size(); ++root)
      TRY(image::Owner().take_back(join_path(folder, upper(root)), Time()));
    Stage stage(TRY(real_path(state)), std::move(loaded), shelf, std::move(lock));
    TRY(stage.load_changes());
    return stage;
  }
  return Failure(Error{"run " + printable(run) + " has no changes", Fault::bad_input, ENOENT});
}

Result<Stage> Stage::glimpse(const std::string& state, const std::string& run) {
  StageHeader header = TRY(peek(state, Shelf::active, run));
  return Stage(TRY(real_path(state)), std::move(header), Shelf::active, Fd());
}

std::vector<std::string> Stage::list(const std::string& state, Shelf shelf) {
  std::vector<std::string> runs;
  for (FolderEntry& entry : list_folder(shelf_folder(state, shelf)).value_or(std::vector<FolderEntry>())) {
    runs.push_back(std::move(entry.name));
  }
  return runs;
}

std::string Stage::folder_of(const std::string& state, Shelf shelf, const std::string& run) {
  return join_path(shelf_folder(state, shelf), run);
}

std::string Stage::folder() const {
  return folder_of(state_, shelf_, header_.run);
}

std::string Stage::upper(std::size_t root) {
  return root == 0 ? "files" : fmt::format("files{}", root);
}

std::string Stage::work(std::size_t root) {
  return fmt::format("work{}", root);
}

std::string Stage::staged_slot(std::size_t index) const {
  const Change& change = changes_.at(index);
  if (change.role == ChangeRole::harmless_part) return fmt::format("parts/{}", index);
  return join_path(upper(change.root), change.path);
}

std::string Stage::replaced_slot(std::size_t slot) {
  return fmt::format("replaced/{}", slot);
}

std::string Stage::base_slot(std::size_t slot) {
  return fmt::format("bases/{}", slot);
}

std::string Stage::host_path(const Change& change) const {
  return join_path(header_.roots.at(change.root), change.path);
}

std::string Stage::shown_path(const Change& change) const {
  return change.root == 0 ? change.path : host_path(change);
}

Result<std::vector<storage::Tree>> Stage::open_roots() const {
  std::vector<storage::Tree> trees;
  trees.reserve(header_.roots.size());
  for (const std::string& root : header_.roots) trees.push_back(TRY(storage::Tree::open(root)));
  return trees;
}

Status Stage::add_mask(Mask mask) {
  header_.masks.push_back(std::move(mask));
  return save_header(Durability::cached);
}

Status Stage::add_taint(const std::string& source) {
  std::vector<std::string>& taint = header_.taint;
  if (taint.size() >= memory::MemoryLabels::max_sources || std::count(taint.begin(), taint.end(), source) > 0)
    return {};
  taint.push_back(source);
  // Only the first source changes what becomes of the files, so only it is worth a wait for the disk.
  return save_header(taint.size() == 1 ? Durability::synced : Durability::cached);
}

bool Stage::untouched() const {
  if (const auto log = status_of(join_path(folder(), live_log)); log && log->st_size > 0) return false;
  for (std::size_t root = 0; root < header_.roots.size(); ++root) {
    const Result<std::vector<FolderEntry>> entries = list_folder(join_path(folder(), upper(root)));
    if (entries ? !entries->empty() : entries.error().code != ENOENT) return false;
  }
  return true;
}

Status Stage::save_header(Durability durability) const {
  return storage::write_record(folder() + "/stage.json", stage_version, encode(header_), durability);
}

Status Stage::load_changes() {
  const std::string path = folder() + "/changes.json";
  std::optional<Journal> journal = TRY(storage::read_stored<Journal>(path, stage_version));
  collected_ = journal.has_value();
  if (journal) changes_ = std::move(journal->changes);
  for (const Change& change : changes_) {
    if (change.root >= header_.roots.size() || !storage::is_plain_path(change.path))
      return Failure(bad_input("damaged: a change lies outside its workspace").error().in_file(path));
  }
  return {};
}

Status Stage::save_changes() {
  Journal journal{std::move(changes_)};
  Json record = encode(journal);
  changes_ = std::move(journal.changes);
  TRY(storage::write_record(folder() + "/changes.json", stage_version, std::move(record)));
  collected_ = true;
  return {};
}

Status Stage::move_to(Shelf shelf) {
  if (shelf == shelf_) return {};
  TRY(make_folders(shelf_folder(state_, shelf)));
  if (::rename(folder().c_str(), join_path(shelf_folder(state_, shelf), header_.run).c_str()) != 0) {
    return fail_errno("cannot move {}", printable(folder()));
  }
  shelf_ = shelf;
  return {};
}

Status Stage::write_journal() {
  TRY(move_to(Shelf::active));
  return save_changes();
}

bool Stage::has(ChangeState state) const {
  return std::any_of(changes_.begin(), changes_.end(), [&](const Change& one) { return one.state == state; });
}

Status Stage::settle() {
  if (in_motion()) return write_journal();
  if (!has(ChangeState::waiting) && !has(ChangeState::applied)) return remove();
  TRY(save_changes());
  for (std::size_t root = 0; root < header_.roots.size(); ++root) TRY(remove_tree(lock_.get(), work(root)));
  for (const char* name : {saved_index, live_log}) TRY(remove_tree(lock_.get(), name));
  return move_to(has(ChangeState::waiting) ? Shelf::waiting : Shelf::applied);
}

Status Stage::give_up() {
  // Without its header it is no stage, however far the removal gets; `open` clears away the rest.
  if (::unlinkat(lock_.get(), "stage.json", 0) != 0 && errno != ENOENT) {
    return fail_errno("cannot remove {}", printable(folder()));
  }
  return move_to(Shelf::active);
}

Status Stage::remove() {
  TRY(give_up());
  return remove_tree(folder());
}

Status Stage::set_aside() {
  TRY(give_up());
  const std::string spent = spent_folder(state_);
  if (make_folders(spent) && ::rename(folder().c_str(), join_path(spent, header_.run).c_str()) == 0)
    return {};
  return remove_tree(folder());
}

void Stage::clear_spent(const std::string& state) {
  const std::string spent = spent_folder(state);
  // Another run may be at it too.
  for (const FolderEntry& entry : list_folder(spent).value_or(std::vector<FolderEntry>()))
    (void)remove_tree(join_path(spent, entry.name));
}

}  // namespace cofferdam::workspace
