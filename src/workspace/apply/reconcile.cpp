#include "workspace/apply/reconcile.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/apply/obstacles.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/git/merger.hpp"

namespace cofferdam::workspace {
namespace {

bool is_mergeable(const storage::Node& node) {
  return node.type == storage::NodeType::file && node.size <= max_merged_file;
}

/// Git's own files are never merged line by line.
bool may_merge(const Change& change) {
  return change.repository.empty() && change.role == ChangeRole::plain &&
         !change.guard.starts_with("git config") && is_mergeable(change.after.node);
}

/// What git overwrites without a thought.
bool is_git_scratch(const Change& change) {
  constexpr std::array<std::string_view, 4> names = {"COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD",
                                                     "AUTO_MERGE"};
  return change.is_bound() && !change.path.contains("refs/") &&
         std::ranges::count(names, file_name(change.path)) > 0;
}

bool is_log_of_head(const Change& change) {
  return change.is_bound() && ("/" + change.path).ends_with("/logs/HEAD");
}

std::string join_logs(const std::string& host, const std::string& run) {
  const std::vector<std::string_view> lines = split(host, '\n');
  const std::set<std::string_view> present(lines.begin(), lines.end());
  std::string joined = host;
  for (const std::string_view line : split(run, '\n')) {
    if (!line.empty() && !present.contains(line)) joined.append(line).append("\n");
  }
  return joined;
}

/// Puts a text in the stage in one step.
Status put_in_stage(storage::Tree& store, const std::string& slot, std::string_view text, mode_t mode,
                    Durability durability) {
  const std::string draft = join_path(store.root(), "draft");
  TRY(write_file(draft, text, 0600, durability));
  const storage::Place place = TRY(store.prepare(slot));
  if (::chmod(draft.c_str(), mode & 0777) != 0 ||
      ::renameat(AT_FDCWD, draft.c_str(), place.folder, place.name.c_str()) != 0) {
    return fail_errno("cannot write {}", printable(join_path(store.root(), slot)));
  }
  return {};
}

/// What git's index at the start says that a file held, if the file then was as git had last seen it.
Result<std::optional<std::string>> original_in_git(Merger& objects, const IndexedFile& indexed,
                                                   const storage::Node& node) {
  if (!is_mergeable(node) || indexed.size != node.size || indexed.modified != node.modified)
    return std::nullopt;
  std::optional<std::string> text = TRY(objects.blob(indexed.id));
  if (text && text->size() < node.size) text = replace_all(*text, "\n", "\r\n");
  // Any other size means that a filter stands between the file and its blob.
  return text && text->size() == node.size ? text : std::nullopt;
}

Status keep_known_originals(Stage& stage, const Baseline& baseline) {
  std::map<std::string, std::size_t> wanted;
  for (std::size_t index = 0; index < stage.changes().size(); ++index) {
    const Change& change = stage.changes()[index];
    // On another branch, a file that the run edited may be absent.
    const bool may_be_back = !change.obstacle.empty() && !change.before.node.exists();
    if ((change.conflict || may_be_back) && change.root == 0 && !change.is_folder() &&
        baseline.originals.node(change.path) != nullptr) {
      wanted.emplace(change.path, index);
    }
  }
  if (wanted.empty()) return {};
  storage::Tree store = TRY(storage::Tree::open(stage.folder()));
  const auto keep = [&](std::size_t index, const std::string& text) -> Status {
    Change& change = stage.changes()[index];
    change.conflict = true;
    change.original = sha256_hex(text);
    if (!may_merge(change)) return {};
    return put_in_stage(store, Stage::base_slot(stage.slot_of(index)), text,
                        baseline.originals.node(change.path)->mode, Durability::cached);
  };
  std::vector<std::string> left_to_git;
  for (const auto& [path, index] : wanted) {
    const std::string* text = baseline.originals.text(path);
    if (text == nullptr) left_to_git.push_back(path);
    if (text != nullptr) TRY(keep(index, *text));
  }
  if (left_to_git.empty() || !baseline.index) return {};
  const std::string common = common_git_folder(View(), parent_path(baseline.index_path));
  const auto holds_it = [&](const std::string& root) { return is_within(common, root); };
  if (std::ranges::none_of(stage.header().roots, holds_it)) return {};
  Merger objects(join_path(common, "objects"));
  for (const IndexedFile& indexed : TRY(stage.git().find(baseline.index.get(), left_to_git))) {
    const auto asked = wanted.find(indexed.path);
    if (asked == wanted.end()) continue;
    if (const auto text = TRY(original_in_git(objects, indexed, *baseline.originals.node(indexed.path))))
      TRY(keep(asked->second, *text));
  }
  return {};
}

std::string describe_unmerged(const Error& cause) {
  return "edits could not be merged, so they wait: " + cause.message;
}

/// A change, restated.
struct Settlement {
  std::size_t index = 0;
  Version before;
  std::optional<std::string> text;  ///< Takes the place of the run's version.
  mode_t mode = 0;
};

class Reconciler {
 public:
  Reconciler(Stage& stage, storage::Tree store, std::vector<storage::Tree> hosts)
      : stage_(stage), store_(std::move(store)), hosts_(std::move(hosts)) {}

  Result<Reconciled> run(const std::vector<std::size_t>& candidates) {
    std::vector<Settlement> settlements;
    for (const std::size_t index : candidates) {
      // A path that cannot be examined is blocked by the transfer, which says why.
      if (auto found = settle(index); found && *found) settlements.push_back(std::move(**found));
    }
    if (!settlements.empty()) drop_blocked(settlements);
    for (const Settlement& settlement : settlements) TRY(commit(settlement));
    if (!settlements.empty()) TRY(stage_.write_journal());
    return std::move(outcome_);
  }

 private:
  Result<std::optional<Settlement>> settle(std::size_t index) {
    const Change& change = stage_.changes()[index];
    storage::Tree& host = hosts_[change.root];
    const storage::Node present = TRY(host.node(change.path));
    if (!change.conflict && present.same_version(change.before.node)) return std::nullopt;
    Settlement settlement{index, {present}, std::nullopt, present.mode};
    if (!present.exists())
      return change.conflict && change.after.node.exists() ? std::optional(settlement) : std::nullopt;
    if (present.type != storage::NodeType::file) return std::nullopt;
    settlement.before.digest = TRY(version_digest(stage_.git(), host, change.path, change.role));
    const std::string& seen = change.conflict ? change.original : change.before.digest;
    const bool is_back = !seen.empty() && seen == settlement.before.digest;
    if (is_back) return change.conflict ? std::optional(settlement) : std::nullopt;
    if (is_git_scratch(change)) return settlement;
    if (!is_mergeable(present) || !is_mergeable(change.after.node)) return std::nullopt;

    std::string ours = TRY(host.read(change.path, max_merged_file));
    std::string theirs = TRY(store_.read(stage_.staged_slot(index), max_merged_file));
    if (is_log_of_head(change)) {
      settlement.text = join_logs(ours, theirs);
      return settlement;
    }
    const storage::Node base = TRY(store_.node(Stage::base_slot(stage_.slot_of(index))));
    if (!may_merge(change) || !base.exists()) return std::nullopt;
    std::string original = TRY(store_.read(Stage::base_slot(stage_.slot_of(index)), max_merged_file));
    // A base is not synced, so after a loss of power it may be cut short.
    if (sha256_hex(original) != seen) return std::nullopt;
    auto merged = merger_.merge(std::move(original), std::move(ours), std::move(theirs));
    if (!merged && outcome_.warnings.empty()) outcome_.warnings.push_back(describe_unmerged(merged.error()));
    if (!merged || !*merged) return std::nullopt;
    settlement.text = std::move(*merged);
    if (change.after.node.mode != base.mode) settlement.mode = change.after.node.mode;
    return settlement;
  }

  void restate(const Settlement& settlement) {
    Change& change = stage_.changes()[settlement.index];
    change.before = settlement.before;
    change.conflict = false;
    change.original.clear();
  }

  /// Tries the transfer's checks. What they block stays blocked, for its true reason, and is not restated.
  void drop_blocked(std::vector<Settlement>& settlements) {
    std::vector<Change> untouched = stage_.changes();
    for (const Settlement& settlement : settlements) restate(settlement);
    std::vector<Move> moves = moves_of(stage_, Direction::apply);
    check_host(stage_, hosts_, moves);
    block_dependants(stage_, hosts_, moves);
    std::erase_if(settlements, [&](const Settlement& settlement) {
      return stage_.changes()[settlement.index].state != ChangeState::due;
    });
    for (std::size_t index = 0; index < untouched.size(); ++index) {
      Change& change = stage_.changes()[index];
      untouched[index].state = change.state;
      untouched[index].obstacle = std::move(change.obstacle);
      change = std::move(untouched[index]);
    }
  }

  Status commit(const Settlement& settlement) {
    Change& change = stage_.changes()[settlement.index];
    if (settlement.text) {
      const std::string slot = stage_.staged_slot(settlement.index);
      TRY(put_in_stage(store_, slot, *settlement.text, settlement.mode, Durability::synced));
      change.after = {TRY(store_.node(slot))};
      if (change.repository.empty()) outcome_.merged.push_back(stage_.shown_path(change));
    }
    restate(settlement);
    return remove_tree(join_path(store_.root(), Stage::base_slot(stage_.slot_of(settlement.index))));
  }

  Stage& stage_;
  storage::Tree store_;
  std::vector<storage::Tree> hosts_;
  Merger merger_;
  Reconciled outcome_;
};

Status keep_base(Stage& stage, storage::Tree& store, storage::Tree& host, std::size_t index) {
  Change& change = stage.changes()[index];
  if (!TRY(host.node(change.path)).same_version(change.before.node)) return {};
  if (change.before.digest.empty())
    change.before.digest = TRY(version_digest(stage.git(), host, change.path, change.role));
  if (!may_merge(change) || !is_mergeable(change.before.node) ||
      TRY(store.node(Stage::base_slot(stage.slot_of(index)))).exists()) {
    return {};
  }
  const Fd file = TRY(host.open_regular(change.path));
  if (TRY(read_some(file.get(), 4096)).contains('\0')) return {};
  return storage::copy_leaf(host, change.path, TRY(store.prepare(Stage::base_slot(stage.slot_of(index)))));
}

}  // namespace

std::vector<std::string> keep_originals(Stage& stage, const Baseline& baseline) {
  const Status kept = keep_known_originals(stage, baseline);
  return kept ? std::vector<std::string>() : std::vector{describe_unmerged(kept.error())};
}

void keep_bases(Stage& stage) {
  std::optional<storage::Tree> store;
  std::vector<storage::Tree> hosts;
  for (std::size_t index = 0; index < stage.changes().size(); ++index) {
    const Change& change = stage.changes()[index];
    if (change.state != ChangeState::waiting || change.conflict || !change.before.node.is_leaf()) continue;
    if (!store) {
      Result<storage::Tree> folder = storage::Tree::open(stage.folder());
      Result<std::vector<storage::Tree>> roots = stage.open_roots();
      if (!folder || !roots) return;
      store.emplace(std::move(*folder));
      hosts = std::move(*roots);
    }
    // Without a base, a later edit is a conflict.
    std::ignore = keep_base(stage, *store, hosts[change.root], index);
  }
}

Result<Reconciled> reconcile(Stage& stage) {
  std::set<std::string> bases;
  for (const FolderEntry& entry : list_folder(parent_path(join_path(stage.folder(), Stage::base_slot(0))))
                                      .value_or(std::vector<FolderEntry>())) {
    bases.insert(entry.name);
  }
  std::vector<std::size_t> candidates;
  for (const Move& move : moves_of(stage, Direction::apply)) {
    const Change& change = *move.change;
    if (change.is_folder() || change.role == ChangeRole::git_object) continue;
    if (change.conflict || is_git_scratch(change) || is_log_of_head(change) ||
        bases.contains(std::to_string(stage.slot_of(move.index)))) {
      candidates.push_back(move.index);
    }
  }
  if (candidates.empty()) return Reconciled();
  storage::Tree store = TRY(storage::Tree::open(stage.folder()));
  return Reconciler(stage, std::move(store), TRY(stage.open_roots())).run(candidates);
}

Result<Reconciled> reconcile_undo(Stage& stage) {
  Reconciled outcome;
  if (!stage.header().mediated) return outcome;
  storage::Tree store = TRY(storage::Tree::open(stage.folder()));
  std::vector<storage::Tree> hosts = TRY(stage.open_roots());
  Merger merger;
  std::map<std::string, std::string> bases;
  for (const Move& move : moves_of(stage, Direction::undo)) {
    Change& change = *move.change;
    if (!may_merge(change) || !is_mergeable(change.before.node) || change.after.digest.empty()) continue;
    const storage::Node present = hosts[change.root].node(change.path).value_or(storage::Node());
    const std::string base = Stage::base_slot(stage.slot_of(move.index));
    if (!is_mergeable(present)) continue;
    std::string runs = TRY(store.read(base, max_merged_file));
    std::string users = TRY(hosts[change.root].read(change.path, max_merged_file));
    if (users == runs || sha256_hex(runs) != change.after.digest) continue;
    const auto merged =
        merger.merge(std::move(runs), users, TRY(store.read(move.source(stage), max_merged_file)));
    if (!merged && outcome.warnings.empty()) outcome.warnings.push_back(describe_unmerged(merged.error()));
    if (!merged || !*merged) continue;
    const mode_t mode = present.mode == change.after.node.mode ? change.before.node.mode : present.mode;
    TRY(put_in_stage(store, move.source(stage), **merged, mode, Durability::synced));
    change.before = {TRY(store.node(move.source(stage)))};
    change.after = {present, sha256_hex(users)};
    bases[base] = std::move(users);
    outcome.merged.push_back(stage.shown_path(change));
  }
  if (!bases.empty()) TRY(stage.write_journal());
  // For a second try, if something else stands in the way of this one.
  for (const auto& [slot, text] : bases) TRY(put_in_stage(store, slot, text, 0600, Durability::cached));
  return outcome;
}

Status accept_host_version(const Stage& stage, Change& change) {
  storage::Tree host = TRY(storage::Tree::open(stage.header().roots.at(change.root)));
  const storage::Node present = TRY(host.node(change.path));
  if (present.type == storage::NodeType::other ||
      (present.exists() && present.is_folder() != change.is_folder()))
    return {};
  if (present.exists() || change.after.node.exists()) change.before = {present};
  change.conflict = false;
  return {};
}

}  // namespace cofferdam::workspace
