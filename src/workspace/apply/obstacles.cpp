#include "workspace/apply/obstacles.hpp"

#include <algorithm>
#include <set>

#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::workspace {
namespace {

Result<bool> is_version(const Stage& stage, storage::Tree& host, const Move& move, const Version& version) {
  if (version.digest.empty()) return move.found.same_version(version.node);
  const bool same_mode = move.found.mode == version.node.mode || move.change->role == ChangeRole::git_index;
  return move.found.type == version.node.type && same_mode &&
         TRY(version_digest(stage.git(), host, move.change->path, move.change->role)) == version.digest;
}

/// Empty if there is none.
Result<std::string> find_obstacle(const Stage& stage, storage::Tree& host, Move& move) {
  Change& change = *move.change;
  move.found = TRY(host.node(change.path));
  if (change.conflict) return std::string("you changed it during the run");
  if (move.direction == Direction::apply && change.role == ChangeRole::whole_config && move.index > 0) {
    const Version& part = stage.changes()[move.index - 1].after;
    if (TRY(is_version(stage, host, move, part))) change.before = part;
  }
  if (move.adds() || (move.removes() && !move.found.exists())) return std::string();
  const bool as_expected =
      change.is_folder() ? move.found.is_folder() : TRY(is_version(stage, host, move, move.from()));
  if (!as_expected) return std::string("you changed it after the run");
  if (change.role == ChangeRole::git_index && TRY(host.node(change.path + ".lock")).exists()) {
    return std::string("git is using the index");
  }
  return std::string();
}

using Removals = std::set<std::pair<std::size_t, std::string>>;

std::string find_dependency(storage::Tree& host, const Move& move, const Removals& removals) {
  const Change& change = *move.change;
  if (move.adds() && move.found.exists() && !(move.found.is_folder() && change.is_folder()) &&
      !removals.contains({change.root, change.path})) {
    return "something else is at that path";
  }
  if (!move.removes() || !move.found.is_folder()) return {};
  for (const FolderEntry& entry : host.list(change.path).value_or(std::vector<FolderEntry>())) {
    if (!removals.contains({change.root, join_path(change.path, entry.name)}))
      return "the folder is not empty";
  }
  return {};
}

}  // namespace

const std::string& Move::repository() const {
  // What was not committed can always be taken back by itself.
  return direction == Direction::apply && !change->follows.empty() ? change->follows : change->leads();
}

bool Move::is_redundant(const storage::Node& present) const {
  return change->role == ChangeRole::git_object && adds() && present.type == storage::NodeType::file &&
         !change->is_folder();
}

bool Move::is_moving() const {
  return change->state == (direction == Direction::apply ? ChangeState::due : ChangeState::reverting);
}

std::string Move::source(const Stage& stage) const {
  return direction == Direction::apply ? stage.staged_slot(index)
                                       : Stage::replaced_slot(stage.slot_of(index));
}

std::string Move::backup(const Stage& stage) const {
  return direction == Direction::apply ? Stage::replaced_slot(stage.slot_of(index))
                                       : stage.staged_slot(index);
}

void Move::arrive() const {
  change->state = direction == Direction::apply ? ChangeState::applied : ChangeState::waiting;
  change->obstacle = direction == Direction::undo && change->guard.empty() ? "undone" : "";
}

void Move::block(std::string obstacle) const {
  change->state = direction == Direction::apply ? ChangeState::waiting : ChangeState::applied;
  change->obstacle = std::move(obstacle);
}

std::vector<Move> moves_of(Stage& stage, Direction direction) {
  std::vector<Move> moves;
  for (std::size_t index = 0; index < stage.changes().size(); ++index) {
    const Move move{index, &stage.changes()[index], direction};
    if (move.is_moving()) moves.push_back(move);
  }
  return moves;
}

void check_host(const Stage& stage, std::vector<storage::Tree>& hosts, std::vector<Move>& moves) {
  for (Move& move : moves) {
    const Result<std::string> obstacle = find_obstacle(stage, hosts[move.change->root], move);
    if (move.is_redundant(move.found)) {
      move.arrive();
    } else if (!obstacle || !obstacle->empty()) {
      move.block(obstacle ? *obstacle : obstacle.error().message);
    }
  }
}

void block_dependants(const Stage& stage, std::vector<storage::Tree>& hosts, std::vector<Move>& moves) {
  std::set<std::string> moving_repositories;
  for (const Move& move : moves) {
    if (move.change->is_bound()) moving_repositories.insert(move.change->repository);
  }
  for (bool blocked_more = true; blocked_more;) {
    blocked_more = false;
    Removals removals;
    std::map<std::string, std::string> stuck;  // For each repository, a file that cannot move.
    for (const Move& move : moves) {
      const Change& change = *move.change;
      if (move.is_moving() && move.removes()) removals.emplace(change.root, change.path);
      if (!move.is_moving() && moving_repositories.contains(change.leads()))
        stuck.try_emplace(change.leads(), stage.shown_path(change));
    }
    // Backwards, so that one pass carries an obstacle up through the folders that hold it.
    for (std::size_t at = moves.size(); at-- > 0;) {
      const Move& move = moves[at];
      if (!move.is_moving()) continue;
      const Change& change = *move.change;
      const auto cause = stuck.find(move.repository());
      std::string obstacle = cause != stuck.end() ? std::string(goes_together) + printable(cause->second)
                                                  : find_dependency(hosts[change.root], move, removals);
      if (obstacle.empty()) continue;
      move.block(std::move(obstacle));
      if (move.removes()) removals.erase({change.root, change.path});
      blocked_more = true;
    }
  }
  std::erase_if(moves, [](const Move& move) { return !move.is_moving(); });
}

}  // namespace cofferdam::workspace
