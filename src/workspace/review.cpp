#include "workspace/review.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/path.hpp"
#include "base/text.hpp"
#include "workspace/describe.hpp"
#include "workspace/live.hpp"
#include "workspace/obstacles.hpp"
#include "workspace/workspace_memory.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t most_paths_recorded = 100;

/// Makes the host's present file the one that a change expects to replace.
Status accept_host_version(const Stage& stage, Change& change) {
  Tree host = TRY(Tree::open(stage.header().roots.at(change.root)));
  const Node present = TRY(host.node(change.path));
  if (present.type == NodeType::other || (present.exists() && present.is_folder() != change.is_folder()))
    return {};
  if (present.exists() || change.after.node.exists()) change.before = {present};
  change.conflict = false;
  return {};
}

}  // namespace

Status Review::load(const Baseline& baseline, const secrets::Matcher* known) {
  if (std::exchange(loaded_, true)) return {};
  if (stage_.collected()) return interrupted() ? recognise_arrivals(stage_) : Status();
  TRY(stage_.header().live ? look_for_planted() : take_in(stage_, baseline));
  if (stage_.changes().empty()) return {};
  TRY(stage_.write_journal());
  return record_intake(known);
}

Status Review::look_for_planted() {
  unexamined_ = TRY(find_planted(stage_));
  if (unexamined_.empty()) return {};
  return record_("workspace.unexamined",
                 Json::object({{"directory", printable(stage_.header().roots.front())},
                               {"folders", unexamined_.size()},
                               {"first", printable(unexamined_.front())}}));
}

std::vector<std::string> Review::warnings() const {
  std::vector<std::string> lines;
  lines.reserve(exposed_.size() + 1);
  for (const std::string& name : exposed_) lines.push_back(describe_exposure(name));
  if (unexamined_.empty()) return lines;
  lines.push_back(fmt::format(
      "{} too deep to examine, where protected paths may remain; remove or check each, starting with {}",
      counted(unexamined_.size(), "folder"), printable(unexamined_.front())));
  return lines;
}

Status Review::record_intake(const secrets::Matcher* known) {
  std::vector<std::size_t> held;
  for (std::size_t index = 0; index < stage_.changes().size(); ++index) {
    const Change& change = stage_.changes()[index];
    if (change.state != ChangeState::due) held.push_back(index);
    if (!change.memory || !change.after.node.is_leaf()) continue;
    const std::string path = stage_.host_path(change);
    if (needs_label(stage_, change)) {
      TRY(record_("memory.labelled", Json::object({{"store", "workspace"},
                                                   {"name", printable(path)},
                                                   {"sources", stage_.header().taint}})));
    }
    const bool live = stage_.header().live;
    Tree tree = TRY(Tree::open(live ? stage_.header().roots.at(change.root) : stage_.folder()));
    const std::string text =
        tree.read(live ? change.path : stage_.staged_slot(index), MemoryLabels::max_text).value_or("");
    if (TRY(record_exposures(record_, path, text, known)) > 0) exposed_.push_back(stage_.shown_path(change));
  }
  return record_changes("workspace.held", held);
}

Status Review::record_changes(std::string kind, const std::vector<std::size_t>& indices) const {
  if (indices.empty()) return {};
  std::vector<std::size_t> listed = indices;
  std::stable_partition(listed.begin(), listed.end(),
                        [&](std::size_t index) { return !stage_.changes()[index].guard.empty(); });
  listed.resize(std::min(listed.size(), most_paths_recorded));
  Json paths = Json::array();
  for (const std::size_t index : listed)
    paths.push(printable(stage_.shown_path(stage_.changes()[index]), 300));
  return record_(std::move(kind), Json::object({{"directory", printable(stage_.header().roots.front())},
                                                {"changes", indices.size()},
                                                {"paths", std::move(paths)}}));
}

Result<std::vector<std::size_t>> Review::select(const std::vector<std::string>& paths) const {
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
    if (changes[index].is_unapplied() &&
        (chosen[index] || repositories.contains(changes[index].repository))) {
      indices.push_back(index);
    }
  }
  return indices;
}

/// If the user's git got in between the steps of a transfer, the steps that were taken are taken back.
Status Review::rejoin_repositories(Direction failed) {
  const ChangeState left = failed == Direction::apply ? ChangeState::waiting : ChangeState::applied;
  const ChangeState arrived = failed == Direction::apply ? ChangeState::applied : ChangeState::waiting;
  std::set<std::string> split;
  for (const Change& change : stage_.changes()) {
    if (change.is_bound() && change.state == left) split.insert(change.repository);
  }
  bool any = false;
  for (Change& change : stage_.changes()) {
    if (!change.is_bound() || change.state != arrived || !split.contains(change.repository)) continue;
    change.state = failed == Direction::apply ? ChangeState::reverting : ChangeState::due;
    any = true;
  }
  if (!any) return {};
  TRY(stage_.write_journal());
  return transfer(stage_, failed == Direction::apply ? Direction::undo : Direction::apply);
}

Status Review::move(Direction direction, Outcome& outcome) {
  const std::vector<Move> moves = moves_of(stage_, direction);
  if (moves.empty()) return {};
  if (direction == Direction::apply) TRY(label_due_memory(stage_));
  Status status = transfer(stage_, direction);
  if (status) status = rejoin_repositories(direction);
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
  TRY(unlabel_unapplied_memory(stage_));
  TRY(record_changes(direction == Direction::apply ? "workspace.applied" : "workspace.undone", done));
  return record_changes("workspace.conflict", outcome.stuck);
}

Result<Outcome> Review::finish() {
  TRY(load());
  Outcome outcome;
  TRY(move(Direction::undo, outcome));
  TRY(move(Direction::apply, outcome));
  TRY(stage_.settle());
  if (!stage_.changes().empty()) Stage::prune(stage_.state());
  return outcome;
}

Result<Outcome> Review::apply(const std::vector<std::string>& paths, OnConflict on_conflict) {
  TRY(load());
  std::vector<Change>& changes = stage_.changes();
  std::set<std::pair<std::size_t, std::string>> above;
  for (const std::size_t index : TRY(select(paths))) {
    Change& change = changes[index];
    change.state = ChangeState::due;
    if (on_conflict == OnConflict::overwrite) TRY(accept_host_version(stage_, change));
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
  for (const Move& due : moves_of(stage_, Direction::apply)) {
    const bool was_made = due.adds() && due.change->is_folder() && is_folder(stage_.host_path(*due.change));
    was_made ? due.arrive() : due.block("");
  }
  return rejoin_repositories(Direction::apply);
}

Result<Outcome> Review::discard(const std::vector<std::string>& paths) {
  if (const Status loaded = load(); !loaded) {
    // Changes that cannot even be listed, or whose workspace is gone, can still be thrown away.
    if (!paths.empty() || stage_.header().live || (stage_.collected() && loaded.error().code != ENOENT)) {
      return Failure(loaded.error());
    }
    TRY(stage_.remove());
    return Outcome{};
  }
  Outcome undone;
  TRY(move(Direction::undo, undone));
  if (paths.empty()) TRY(call_off());

  Outcome outcome{.done = TRY(select(paths))};
  for (const std::size_t index : outcome.done) stage_.changes()[index].state = ChangeState::discarded;
  TRY(record_changes("workspace.discarded", outcome.done));
  TRY(stage_.settle());
  if (Result<Tree> store = Tree::open(stage_.folder())) {
    for (const std::size_t index : outcome.done) {
      if (!stage_.changes()[index].after.node.is_leaf()) continue;
      const Place place = TRY(store->prepare(stage_.staged_slot(index)));
      ::unlinkat(place.folder, place.name.c_str(), 0);
    }
  }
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

bool belongs_to_folder(const StageHeader& header, const std::string& directory) {
  return is_within(directory, header.roots.front()) || is_within(header.roots.front(), directory);
}

Result<std::optional<std::string>> choose_stage(const std::string& state, const std::string& run,
                                                const std::string& directory,
                                                const std::vector<Shelf>& shelves) {
  struct Candidate {
    StageHeader header;
    bool wanted;
  };
  std::vector<Candidate> candidates;
  for (const Shelf shelf : {Shelf::active, Shelf::waiting, Shelf::applied}) {
    for (const std::string& id : Stage::list(state, shelf)) {
      if (!id.starts_with(run)) continue;
      if (id == run) return id;
      Result<StageHeader> header = Stage::peek(state, shelf, id);
      if (!header && header.error().code != ENOENT && !run.empty()) return Failure(header.error());
      if (!header || (run.empty() && !header->owner.empty())) continue;
      if (run.empty() && shelf == Shelf::active && !Stage::open(state, id)) continue;  // It is still running.
      candidates.push_back({std::move(*header), std::count(shelves.begin(), shelves.end(), shelf) > 0});
    }
  }
  if (candidates.empty()) return std::nullopt;
  if (!run.empty()) {
    if (candidates.size() == 1) return candidates.front().header.run;
    return bad_input("`{}` is the start of {} runs' ids; give more of it", printable(run), candidates.size());
  }
  std::sort(candidates.begin(), candidates.end(), [](const Candidate& one, const Candidate& other) {
    return one.header.started > other.header.started;
  });
  bool any_here = false;
  for (const Candidate& candidate : candidates) {
    if (!belongs_to_folder(candidate.header, directory)) continue;
    if (candidate.wanted) return candidate.header.run;
    any_here = true;
  }
  if (any_here || !candidates.front().wanted) return std::nullopt;
  return candidates.front().header.run;
}

std::vector<StageHeader> interrupted_stages(const Account& account) {
  std::vector<StageHeader> found;
  for (const std::string& run : Stage::list(account.state, Shelf::active)) {
    Result<Stage> stage = Stage::open(account.state, run);
    if (!stage || stage->header().owner != account.owner) continue;
    if (stage->collected() && !stage->in_motion() && stage->settle()) continue;
    bool is_empty = !stage->collected() && stage->untouched();
    if (is_empty && stage->header().live && exists(stage->header().roots.front())) {
      const Result<std::vector<std::string>> unexamined = find_planted(*stage);
      is_empty = unexamined && unexamined->empty() && stage->changes().empty();
    }
    if (!is_empty || !stage->remove()) found.push_back(stage->header());
  }
  return found;
}

}  // namespace cofferdam::workspace
