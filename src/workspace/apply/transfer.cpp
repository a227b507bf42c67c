#include "workspace/apply/transfer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/apply/obstacles.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::string_view list_of_copies = "ready";

/// A fault of the disk, which the next change would meet too.
bool stops_a_transfer(const Error& error) {
  return error.code == ENOSPC || error.code == EDQUOT || error.code == EIO || error.code == EROFS;
}

bool can_rename_between(const std::string& one, const std::string& other) {
  struct statx left{};
  struct statx right{};
  return ::statx(AT_FDCWD, one.c_str(), 0, STATX_MNT_ID, &left) == 0 &&
         ::statx(AT_FDCWD, other.c_str(), 0, STATX_MNT_ID, &right) == 0 &&
         left.stx_mnt_id == right.stx_mnt_id && left.stx_dev_major == right.stx_dev_major &&
         left.stx_dev_minor == right.stx_dev_minor;
}

Status remove_leaf(storage::Tree& tree, const std::string& path) {
  const storage::Place place = TRY(tree.prepare(path));
  if (::unlinkat(place.folder, place.name.c_str(), 0) == 0 || errno == ENOENT) return {};
  return fail_errno("cannot remove {}", printable(path));
}

/// The order in which a crash leaves the least amiss: git's objects come before the refs that name them, and
/// old files go last.
enum class Phase : std::uint8_t { make_room, add, repository, remove };

class Transfer {
 public:
  static Result<Transfer> open(Stage& stage) {
    Transfer transfer(stage, TRY(storage::Tree::open(stage.folder())));
    for (const std::string& root : stage.header().roots) {
      transfer.hosts_.push_back(TRY(storage::Tree::open(root)));
      transfer.by_rename_.push_back(can_rename_between(stage.folder(), root));
    }
    return transfer;
  }

  Status run(std::vector<Move> moves) {
    check_host(stage_, hosts_, moves);
    block_dependants(stage_, hosts_, moves);
    if (moves.empty()) return {};
    Status status = prepare(moves);
    if (status) {
      block_dependants(stage_, hosts_, moves);
      status = commit(in_order(moves));
    }
    const Status cleared = clear_scratch();
    return status ? cleared : status;
  }

  Status recognise(const Move& move) {
    const Change& change = *move.change;
    const storage::Node found = TRY(hosts_[change.root].node(change.path));
    bool arrived = false;
    if (move.removes()) {
      arrived = change.is_folder() ? !found.is_folder()
                                   : !found.is_leaf() && TRY(store_.node(move.backup(stage_))).is_leaf();
    } else if (change.is_folder()) {
      // Its mode and time are set last, so an added folder is simply made again.
      arrived = !move.adds() && found.same_version(move.to().node);
    } else {
      arrived = !TRY(store_.node(move.source(stage_))).exists() ||
                (found.same_version(move.to().node) &&
                 TRY(storage::same_content(store_, move.source(stage_), hosts_[change.root], change.path)));
    }
    if (arrived) move.arrive();
    return {};
  }

  /// A copy that was made and has left the scratch folder has arrived, even if the user has edited it since.
  Status recognise_copies(const std::vector<Move>& moves) {
    for (storage::Tree& host : hosts_) {
      const std::string& folder = stage_.header().scratch;
      const std::string list = TRY(host.read(join_path(folder, list_of_copies), SIZE_MAX / 2));
      const std::vector<std::string_view> names = split(list, '\n');
      const std::set<std::string_view> made(names.begin(), names.end());
      for (const Move& move : moves) {
        const std::string name = std::to_string(move.index);
        if (made.contains(name) && !TRY(host.node(join_path(folder, name))).exists()) move.arrive();
      }
    }
    return {};
  }

  Status clear_scratch() {
    scratch_.clear();
    for (storage::Tree& host : hosts_) {
      if (!TRY(host.node(stage_.header().scratch)).exists()) continue;
      TRY(remove_leaf(host, join_path(stage_.header().scratch, list_of_copies)));
      const storage::Place place = TRY(host.prepare(stage_.header().scratch));
      TRY(remove_tree(place.folder, place.name));
    }
    return {};
  }

 private:
  Transfer(Stage& stage, storage::Tree store) : stage_(stage), store_(std::move(store)) {}

  /// Does all that needs room on a disk, and makes it durable.
  Status prepare(const std::vector<Move>& moves) {
    for (const Move& move : moves) {
      if (move.change->is_folder()) continue;
      Status status = !move.adds() && move.found.exists() ? keep_outgoing(move) : Status();
      if (status && !move.removes() && !by_rename_[move.change->root]) status = copy_incoming(move);
      if (!status && stops_a_transfer(status.error())) return status;
      if (!status) move.block(status.error().message);
    }
    TRY(storage::sync_files(store_, copied_backups_));
    for (const auto& [root, names] : copied_in_) {
      storage::Tree& folder = scratch_.at(root);
      TRY(storage::sync_files(folder, names));
      TRY(write_file(join_path(folder.root(), list_of_copies), join(names, "\n"), 0600, Durability::cached));
    }
    return {};
  }

  Status keep_outgoing(const Move& move) {
    storage::Tree& host = hosts_[move.change->root];
    TRY(remove_leaf(store_, move.backup(stage_)));
    const storage::Place backup = TRY(store_.prepare(move.backup(stage_)));
    const storage::Place place = TRY(host.find(move.change->path));
    if (::linkat(place.folder, place.name.c_str(), backup.folder, backup.name.c_str(), 0) == 0) return {};
    copied_backups_.push_back(move.backup(stage_));
    return storage::copy_leaf(host, move.change->path, backup);
  }

  /// A folder on the workspace's own file system, from which files can be renamed into place.
  Result<storage::Tree*> scratch(std::size_t root) {
    if (const auto open = scratch_.find(root); open != scratch_.end()) return &open->second;
    const std::string folder = join_path(hosts_[root].root(), stage_.header().scratch);
    TRY(hosts_[root].prepare(stage_.header().scratch + "/.gitignore"));
    storage::Tree tree = TRY(storage::Tree::open(folder));
    TRY(write_file(folder + "/.gitignore", "*\n", 0600, Durability::cached));
    return &scratch_.emplace(root, std::move(tree)).first->second;
  }

  Status copy_incoming(const Move& move) {
    const std::size_t root = move.change->root;
    const storage::Place ready = TRY(TRY(scratch(root))->prepare(std::to_string(move.index)));
    const storage::Node source = TRY(store_.node(move.source(stage_)));
    const auto [first, is_first] = first_copies_.try_emplace({root, source.inode}, ready.name);
    if (is_first || ::linkat(ready.folder, first->second.c_str(), ready.folder, ready.name.c_str(), 0) != 0) {
      TRY(storage::copy_leaf(store_, move.source(stage_), ready));
    }
    copied_in_[root].push_back(ready.name);
    return {};
  }

  static std::vector<Move> in_order(const std::vector<Move>& moves) {
    std::set<std::pair<std::size_t, std::string>> added;
    for (const Move& move : moves) {
      if (move.adds()) added.emplace(move.change->root, move.change->path);
    }
    const auto phase_of = [&](const Move& move) {
      if (!move.removes()) return move.change->is_bound() ? Phase::repository : Phase::add;
      for (std::string at = move.change->path; !at.empty(); at = parent_path(at)) {
        if (added.contains({move.change->root, at})) return Phase::make_room;
      }
      return Phase::remove;
    };
    std::map<Phase, std::vector<Move>> phases;
    for (const Move& move : moves) phases[phase_of(move)].push_back(move);
    std::vector<Move> ordered;
    for (auto& [phase, members] : phases) {
      if (phase == Phase::make_room || phase == Phase::remove) std::reverse(members.begin(), members.end());
      ordered.insert(ordered.end(), members.begin(), members.end());
    }
    return ordered;
  }

  Status commit(const std::vector<Move>& moves) {
    std::vector<const Move*> folders;
    for (const Move& move : moves) {
      const Status status = step(move);
      if (!status && stops_a_transfer(status.error())) return status;
      if (!status) {
        move.block(status.error().message);
      } else if (move.to().node.is_folder()) {
        folders.push_back(&move);
      } else {
        move.arrive();
      }
    }
    // A folder gets its mode and time once nothing more goes into it.
    for (; !folders.empty(); folders.pop_back()) {
      const Move& move = *folders.back();
      storage::Tree& host = hosts_[move.change->root];
      Status status = host.set_mode(move.change->path, move.to().node.mode);
      if (status && move.adds()) status = host.set_modified(move.change->path, move.to().node.modified);
      status ? move.arrive() : move.block(status.error().message);
    }
    return release_copied_sources(moves);
  }

  Status step(const Move& move) {
    const Change& change = *move.change;
    storage::Tree& host = hosts_[change.root];
    const storage::Node found = TRY(host.node(change.path));
    if (move.removes() && !found.exists()) return {};
    if ((move.to().node.is_folder() && found.is_folder()) || move.is_redundant(found)) return {};
    // Copying may have taken a while, and the user may have been at work.
    if (move.adds() ? found.exists() : !found.same_version(move.found))
      return refuse("you changed it after the run");

    const storage::Place place = TRY(host.prepare(change.path));
    int result = 0;
    if (move.removes()) {
      result = ::unlinkat(place.folder, place.name.c_str(), change.is_folder() ? AT_REMOVEDIR : 0);
    } else if (change.is_folder()) {
      result = ::mkdirat(place.folder, place.name.c_str(), (move.to().node.mode & 0777) | S_IRWXU);
      if (result != 0 && errno == EEXIST && TRY(host.node(change.path)).is_folder()) return {};
    } else {
      const storage::Place ready =
          TRY(by_rename_[change.root] ? store_.prepare(move.source(stage_))
                                      : scratch_.at(change.root).prepare(std::to_string(move.index)));
      result = ::renameat(ready.folder, ready.name.c_str(), place.folder, place.name.c_str());
    }
    if (result != 0) return fail_errno("cannot {} it", move.removes() ? "remove" : "write");
    // The workspace's file system may keep times and modes less exactly than the stage's.
    if (move.to().node.is_leaf() && !by_rename_[change.root]) move.to().node = TRY(host.node(change.path));
    return {};
  }

  /// A rename leaves no source behind. A copy's is removed once the host's file system has the new names.
  Status release_copied_sources(const std::vector<Move>& moves) {
    for (const auto& [root, names] : copied_in_) {
      const Fd folder = TRY(open_file(hosts_[root].root(), O_RDONLY | O_DIRECTORY));
      if (::syncfs(folder.get()) != 0) return fail_errno("cannot sync {}", printable(hosts_[root].root()));
    }
    const ChangeState arrived = moves.empty() || moves.front().direction == Direction::apply
                                    ? ChangeState::applied
                                    : ChangeState::waiting;
    for (const Move& move : moves) {
      if (by_rename_[move.change->root] || !move.to().node.is_leaf() || move.change->state != arrived)
        continue;
      TRY(remove_leaf(store_, move.source(stage_)));
    }
    return {};
  }

  Stage& stage_;
  storage::Tree store_;
  std::vector<storage::Tree> hosts_;
  std::vector<bool> by_rename_;  ///< For each root: whether it shares a mount with the stage.
  std::map<std::size_t, storage::Tree> scratch_;
  std::vector<std::string> copied_backups_;
  std::map<std::size_t, std::vector<std::string>> copied_in_;
  std::map<std::pair<std::size_t, std::uint64_t>, std::string> first_copies_;  ///< Keeps hard links together.
};

}  // namespace

Status transfer(Stage& stage, Direction direction) {
  // Two changes to one git config cannot move at once: the whole lies on top of its harmless part.
  for (const bool wholes : {direction == Direction::undo, direction == Direction::apply}) {
    std::vector<Move> moves = moves_of(stage, direction);
    std::erase_if(
        moves, [&](const Move& move) { return (move.change->role == ChangeRole::whole_config) != wholes; });
    if (!moves.empty()) TRY(TRY(Transfer::open(stage)).run(std::move(moves)));
  }
  return {};
}

Status recognise_arrivals(Stage& stage) {
  Transfer transfer = TRY(Transfer::open(stage));
  for (const Direction direction : {Direction::apply, Direction::undo}) {
    TRY(transfer.recognise_copies(moves_of(stage, direction)));
    for (const Move& move : moves_of(stage, direction)) TRY(transfer.recognise(move));
  }
  // On a full disk this fails, and the scratch folder may be what fills it. The other signs remain.
  std::ignore = stage.write_journal();
  return transfer.clear_scratch();
}

}  // namespace cofferdam::workspace
