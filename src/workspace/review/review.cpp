#include "workspace/review/review.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "ledger/events/workspace.hpp"
#include "workspace/apply/reconcile.hpp"
#include "workspace/live/ending.hpp"
#include "workspace/live/planted.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/stage/git_masks.hpp"
#include "workspace/stage/history.hpp"
#include "workspace/stage/labels.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t most_paths_recorded = 100;

bool is_disk_full(const Status& status) {
  return !status && (status.error().code == ENOSPC || status.error().code == EDQUOT);
}

}  // namespace

Status Review::list_changes(const Baseline& baseline) {
  if (stage_.header().live && !stage_.header().mediated) return look_for_planted();
  if (stage_.header().live) {
    // Only once the mediator has ended.
    if (exists(join_path(stage_.folder(), Stage::live_lock)))
      TRY(lock_file(join_path(stage_.folder(), Stage::live_lock)));
    unmask_host();
    std::ranges::move(TRY(take_in_live(stage_, RunIs::over)), std::back_inserter(warnings_));
    return {};
  }
  TRY(take_in(stage_, baseline));
  for (std::string& warning : keep_originals(stage_, baseline)) warnings_.push_back(std::move(warning));
  return {};
}

Status Review::load(const Baseline& baseline, const secrets::Matcher* known) {
  if (std::exchange(loaded_, true)) return {};
  if (stage_.collected()) return interrupted() ? recognise_arrivals(stage_) : Status();
  TRY(list_changes(baseline));
  if (stage_.changes().empty()) return {};
  TRY(stage_.write_journal());
  return record_intake(known);
}

Status Review::look() {
  if (loaded_ || stage_.collected()) return load();
  loaded_ = true;
  TRY(list_changes(Baseline::saved_in(stage_)));
  if (stage_.changes().empty()) return {};
  Status saved = stage_.write_journal();
  if (!saved) return is_disk_full(saved) ? Status() : saved;
  if (saved = record_intake(nullptr); !saved)
    warnings_.push_back("the ledger lacks what waits: " + saved.error().message);
  return {};
}

Status Review::preview() {
  const auto list = [this]() -> Status {
    if (!stage_.header().live) return take_in(stage_, {}, RunIs::going);
    TRY(take_in_live(stage_, RunIs::going));
    return {};
  };
  Status listed = list();
  // A file may go between the listing of its folder and its turn.
  for (int tries = 0; tries < 5 && !listed && listed.error().code == ENOENT; ++tries) listed = list();
  for (Change& change : stage_.changes()) {
    if (!change.repository.empty()) change.state = ChangeState::discarded;
  }
  return listed;
}

/// Whatever a run has done to the index, its changes are listed.
void Review::unmask_host() {
  if (const auto spoiled = unmask_hidden_paths(stage_); !spoiled) {
    warnings_.push_back(fmt::format(
        "git still passes over hidden files ({}); mend that with `git update-index --no-skip-worktree {}`",
        spoiled.error().message, printable(stage_.header().masks.front().paths.front())));
  } else {
    for (const auto& [index, path] : *spoiled)
      warnings_.push_back(
          fmt::format("git has removed or emptied the hidden {}; check the run's commits", printable(path)));
  }
}

Status Review::look_for_planted() {
  unmask_host();
  const std::vector<std::string> unexamined = TRY(find_planted(stage_));
  if (unexamined.empty()) return {};
  warnings_.push_back(fmt::format(
      "{} too deep to examine, where protected paths may remain; remove or check each, starting with {}",
      counted(unexamined.size(), "folder"), printable(unexamined.front())));
  return record_(events::WorkspaceUnexamined{printable(stage_.header().roots.front()), unexamined.size(),
                                             printable(unexamined.front())});
}

Status Review::record_intake(const secrets::Matcher* known) {
  std::vector<std::size_t> held;
  std::vector<std::size_t> applied;
  for (std::size_t index = 0; index < stage_.changes().size(); ++index) {
    const Change& change = stage_.changes()[index];
    if (change.state != ChangeState::due)
      (change.state == ChangeState::applied ? applied : held).push_back(index);
    if (!change.memory || !change.after.node.is_leaf()) continue;
    const std::string path = stage_.host_path(change);
    if (needs_label(stage_, change)) {
      TRY(record_(events::MemoryLabelled{
          .store = "workspace", .name = printable(path), .sources = stage_.header().taint}));
    }
    const bool live = change.state == ChangeState::reverting;
    storage::Tree tree =
        TRY(storage::Tree::open(live ? stage_.header().roots.at(change.root) : stage_.folder()));
    const std::string text =
        tree.read(live ? change.path : stage_.staged_slot(index), memory::MemoryLabels::max_text)
            .value_or("");
    if (TRY(storage::record_exposures(record_, path, text, known)) > 0)
      warnings_.push_back(describe_exposure(stage_.shown_path(change)));
  }
  if (!applied.empty()) note_applied(stage_);
  TRY(record_changes<events::WorkspaceApplied>(applied));
  return record_changes<events::WorkspaceHeld>(held);
}

template <class Kind>
Status Review::record_changes(const std::vector<std::size_t>& indices) const {
  if (indices.empty()) return {};
  std::vector<std::size_t> listed = indices;
  std::stable_partition(listed.begin(), listed.end(),
                        [&](std::size_t index) { return !stage_.changes()[index].guard.empty(); });
  listed.resize(std::min(listed.size(), most_paths_recorded));
  std::vector<std::string> paths;
  paths.reserve(listed.size());
  for (const std::size_t index : listed)
    paths.push_back(printable(stage_.shown_path(stage_.changes()[index]), 300));
  return record_(Kind{{printable(stage_.header().roots.front()), indices.size(), std::move(paths)}});
}

Result<std::vector<std::size_t>> Review::select(const std::vector<std::string>& paths,
                                                bool whole_commits) const {
  const std::vector<Change>& changes = stage_.changes();
  std::vector<bool> chosen(changes.size(), paths.empty());
  std::set<std::string> repositories;
  for (const std::string& path : paths) {
    bool found = false;
    for (std::size_t index = 0; index < changes.size(); ++index) {
      if (!changes[index].is_unapplied() || !is_within(stage_.host_path(changes[index]), path)) continue;
      chosen[index] = found = true;
      if (changes[index].is_bound()) repositories.insert(changes[index].repository);
    }
    if (!found) {
      return bad_input("no change of run {} waits at {}; `cofferdam diff {}` lists those that do",
                       stage_.header().run, printable(path), stage_.header().run);
    }
  }
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < changes.size(); ++index) {
    const Change& change = changes[index];
    if (change.is_unapplied() && (chosen[index] || repositories.contains(change.repository) ||
                                  (whole_commits && repositories.contains(change.leads())))) {
      indices.push_back(index);
    }
  }
  return indices;
}

/// If the user's git got in between the steps of a transfer, the steps that were taken are taken back.
Status Review::rejoin_repositories(const std::vector<Move>& moves, Direction failed) {
  const ChangeState left = failed == Direction::apply ? ChangeState::waiting : ChangeState::applied;
  const ChangeState arrived = failed == Direction::apply ? ChangeState::applied : ChangeState::waiting;
  std::set<std::string> moved;
  std::set<std::string> split;
  for (const Move& move : moves) {
    if (move.change->is_bound()) moved.insert(move.change->repository);
  }
  for (const Move& move : moves) {
    if (move.change->state == left && moved.contains(move.change->leads()))
      split.insert(move.change->leads());
  }
  bool any = false;
  const auto take_back = [&](Change& change, const std::string& repository) {
    if (change.state != arrived || !split.contains(repository)) return;
    change.state = failed == Direction::apply ? ChangeState::reverting : ChangeState::due;
    any = true;
  };
  for (const Move& move : moves) take_back(*move.change, move.repository());
  // Some may have arrived before a crash.
  for (Change& change : stage_.changes()) {
    if (change.is_bound()) take_back(change, change.repository);
  }
  if (!any) return {};
  TRY(stage_.write_journal());
  return transfer(stage_, failed == Direction::apply ? Direction::undo : Direction::apply);
}

Status Review::move(Direction direction, Outcome& outcome) {
  const std::vector<Move> moves = moves_of(stage_, direction);
  if (moves.empty()) return {};
  const Result<Reconciled> reconciled =
      direction == Direction::apply ? reconcile(stage_) : reconcile_undo(stage_);
  Status status = reconciled ? Status() : Failure(reconciled.error());
  if (status && direction == Direction::apply) TRY(label_due_memory(stage_));
  if (status) status = transfer(stage_, direction);
  if (status) status = rejoin_repositories(moves, direction);
  if (!status) {
    Error error = status.error();
    error.message +=
        fmt::format("; nothing is lost, and `cofferdam apply {}` goes on from here", stage_.header().run);
    return Failure(std::move(error));
  }
  const ChangeState arrived = direction == Direction::apply ? ChangeState::applied : ChangeState::waiting;
  std::vector<std::size_t> done;
  for (const Move& one : moves) (one.change->state == arrived ? done : outcome.stuck).push_back(one.index);
  outcome.done.insert(outcome.done.end(), done.begin(), done.end());
  if (direction == Direction::apply && !done.empty()) note_applied(stage_);
  if (!reconciled->merged.empty())
    warnings_.push_back((direction == Direction::apply ? "merged your edits and the run's in "
                                                       : "kept your later edits in ") +
                        name_a_few(reconciled->merged));
  warnings_.insert(warnings_.end(), reconciled->warnings.begin(), reconciled->warnings.end());
  TRY(unlabel_unapplied_memory(stage_));
  TRY(direction == Direction::apply ? record_changes<events::WorkspaceApplied>(done)
                                    : record_changes<events::WorkspaceUndone>(done));
  return record_changes<events::WorkspaceConflict>(outcome.stuck);
}

Result<Outcome> Review::finish() {
  TRY(load());
  Outcome outcome;
  TRY(move(Direction::undo, outcome));
  TRY(move(Direction::apply, outcome));
  keep_bases(stage_);
  TRY(stage_.settle());
  if (!stage_.changes().empty()) prune_stages(stage_.state());
  return outcome;
}

Result<Outcome> Review::apply(const std::vector<std::string>& paths, OnConflict on_conflict) {
  TRY(load());
  std::vector<Change>& changes = stage_.changes();
  std::set<std::pair<std::size_t, std::string>> above;
  for (const std::size_t index : TRY(select(paths, true))) {
    Change& change = changes[index];
    change.state = ChangeState::due;
    // An edit that merges is no conflict.
    const bool merges = change.repository.empty() && change.obstacle.starts_with(goes_together);
    if (on_conflict == OnConflict::overwrite && !merges) TRY(accept_host_version(stage_, change));
    if (!change.after.node.exists()) continue;
    for (std::string at = parent_path(change.path); !at.empty(); at = parent_path(at)) {
      if (!above.emplace(change.root, at).second) break;
    }
  }
  // A file needs the new folders that hold it.
  for (Change& change : changes) {
    if (change.is_unapplied() && change.after.node.is_folder() && !change.before.node.exists() &&
        above.contains({change.root, change.path})) {
      change.state = ChangeState::due;
    }
  }
  if (!changes.empty()) TRY(stage_.write_journal());
  return finish();
}

/// Gives up what an interrupted apply had still to do, and leaves each repository whole.
Status Review::call_off() {
  const std::vector<Move> moves = moves_of(stage_, Direction::apply);
  for (const Move& due : moves) {
    const bool was_made = due.adds() && due.change->is_folder() && is_folder(stage_.host_path(*due.change));
    was_made ? due.arrive() : due.block("");
  }
  return rejoin_repositories(moves, Direction::apply);
}

Status Review::drop_staged(const std::vector<std::size_t>& indices) const {
  Result<storage::Tree> store = storage::Tree::open(stage_.folder());
  if (!store) return {};  // The whole stage is gone.
  for (const std::size_t index : indices) {
    if (!stage_.changes()[index].after.node.is_leaf()) continue;
    for (const std::string& slot : {stage_.staged_slot(index), Stage::base_slot(stage_.slot_of(index))}) {
      if (!TRY(store->node(slot)).is_leaf()) continue;
      const storage::Place place = TRY(store->prepare(slot));
      ::unlinkat(place.folder, place.name.c_str(), 0);
    }
  }
  return {};
}

Result<Outcome> Review::discard(const std::vector<std::string>& paths) {
  if (const Status loaded = look(); !loaded) {
    // Changes that cannot even be listed, or whose workspace is gone, can still be thrown away.
    if (!paths.empty() || stage_.header().live || (stage_.collected() && loaded.error().code != ENOENT)) {
      return Failure(loaded.error());
    }
    TRY(stage_.remove());
    return Outcome{.unlisted = loaded.error().message};
  }
  Outcome undone;
  TRY(move(Direction::undo, undone));
  if (paths.empty()) TRY(call_off());

  Outcome outcome{.done = TRY(select(paths, false))};
  for (const std::size_t index : outcome.done) stage_.changes()[index].state = ChangeState::discarded;
  const Status settled = stage_.settle();
  if (!is_disk_full(settled)) TRY(Status(settled));
  // On a full disk, this makes the room for the journal and the ledger.
  TRY(drop_staged(outcome.done));
  if (const Status again = settled ? settled : stage_.settle(); !again)
    return Failure(
        again.error().within("their content is dropped, but that made too little room to note it"));
  if (const Status noted = record_changes<events::WorkspaceDiscarded>(outcome.done); !noted)
    warnings_.push_back("the ledger lacks this discard: " + noted.error().message);
  return outcome;
}

Result<Outcome> Review::undo() {
  TRY(load());
  TRY(call_off());
  for (Change& change : stage_.changes()) {
    if (change.state == ChangeState::applied && change.role != ChangeRole::git_object) {
      change.state = ChangeState::reverting;
    }
  }
  if (!stage_.changes().empty()) TRY(stage_.write_journal());
  return finish();
}

std::vector<StageHeader> interrupted_stages(const storage::Account& account) {
  std::vector<StageHeader> found;
  for (const std::string& run : Stage::list(account.state, Shelf::active)) {
    Result<Stage> stage = Stage::open(account.state, run);
    if (!stage || stage->header().owner != account.owner) continue;
    if (stage->collected() && !stage->in_motion() && stage->settle()) continue;
    if (!stage->collected()) drop_untouched_masks(*stage);
    bool is_empty = !stage->collected() && stage->untouched();
    if (is_empty && stage->header().live && exists(stage->header().roots.front())) {
      const auto unexamined = stage->header().mediated ? std::vector<std::string>() : find_planted(*stage);
      is_empty = unexamined && unexamined->empty() && stage->changes().empty() &&
                 unmask_hidden_paths(*stage).has_value();
    }
    if (!is_empty || !stage->remove()) found.push_back(stage->header());
  }
  return found;
}

}  // namespace cofferdam::workspace
