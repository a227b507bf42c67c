#include "workspace/live/ending.hpp"

#include <fcntl.h>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/live/entry.hpp"
#include "workspace/live/hold.hpp"
#include "workspace/protect/judge.hpp"
#include "workspace/stage/git_binding.hpp"
#include "workspace/stage/git_masks.hpp"

namespace cofferdam::workspace {
namespace {

/// The mediator gives a sign of life several times a second while a file is open.
constexpr std::int64_t nanoseconds_of_doubt = 1'000'000'000;

/// In the order in which a walk meets them.
bool comes_before(const Change& one, const Change& other) {
  const auto rank = [](char character) {
    return character == '/' ? 0 : static_cast<unsigned char>(character);
  };
  return one.root != other.root ? one.root < other.root
                                : std::ranges::lexicographical_compare(one.path, other.path, {}, rank, rank);
}

class LiveIntake {
 public:
  LiveIntake(Stage& stage, const LiveLog& log, RunIs run, storage::Tree store,
             std::vector<storage::Tree> hosts)
      : stage_(stage),
        log_(log),
        run_(run),
        store_(std::move(store)),
        hosts_(std::move(hosts)),
        protection_(stage.header().roots, {}),
        judge_(protection_, host_, host_, stage.git()) {}

  Result<std::vector<std::string>> run() {
    std::vector<Change> held = std::exchange(stage_.changes(), {});
    for (const auto& [path, touched] : log_.touched()) TRY(admit(touched));
    std::vector<Change>& changes = stage_.changes();
    if (run_ == RunIs::over) TRY(bind_to_repositories(stage_, host_, host_, judge_));
    std::size_t slots = 0;
    for (const auto& [path, touched] : log_.touched()) slots = std::max(slots, touched.slot);
    for (Change& change : held) {
      change.slot = ++slots;
      changes.push_back(std::move(change));
    }
    std::ranges::stable_sort(changes, comes_before);
    // A git config can have a part that has reached the host, beneath the whole that waits.
    for (std::size_t at = 1; at < changes.size(); ++at) {
      Change& part = changes[at - 1];
      if (part.state != ChangeState::applied || !changes[at].is_unapplied() ||
          comes_before(part, changes[at]) || part.is_folder() || changes[at].is_folder())
        continue;
      part.role = ChangeRole::harmless_part;
      changes[at].role = ChangeRole::whole_config;
    }
    return std::move(warnings_);
  }

 private:
  /// For a path that the run was still at work on.
  Version last_version(const Touched& touched) const {
    storage::Node node = node_at(touched.path);
    if (node.type == storage::NodeType::other) return {};
    // If it was written after the mediator's end, then by the user, and it must not pass for the run's.
    if (run_ == RunIs::over && node.is_leaf() &&
        node.changed > log_.last_sign_of_life() + nanoseconds_of_doubt)
      node.modified = ~node.modified;
    return {node};
  }

  /// Whether the run has left it as it was.
  Result<bool> is_idle(Change& change, bool is_settled) {
    const std::string original = Stage::replaced_slot(*change.slot);
    if (change.role == ChangeRole::git_index) {
      const std::string runs = Stage::base_slot(*change.slot);
      if (run_ == RunIs::over) {
        for (const std::string& copy : {original, runs})
          TRY(unmask_copy(stage_, stage_.host_path(change), copy));
      }
      const bool is_kept = is_settled && TRY(store_.node(runs)).exists();
      if (change.after.node.exists())
        change.after.digest = TRY(version_digest(stage_.git(), is_kept ? store_ : hosts_[change.root],
                                                 is_kept ? runs : change.path, change.role));
      if (change.before.node.exists())
        change.before.digest = TRY(version_digest(stage_.git(), store_, original, change.role));
      if (!change.after.digest.empty() && change.before.digest == change.after.digest) return true;
    }
    if (!change.before.node.same_version(change.after.node)) return false;
    return !change.before.node.is_leaf() ||
           storage::same_content(store_, original, hosts_[change.root], change.path).value_or(false);
  }

  Status admit(const Touched& touched) {
    const std::string* root = protection_.root_of(touched.path);
    if (root == nullptr || *root == touched.path || normalise_path(touched.path) != touched.path)
      return bad_input("the run's log is damaged: {} lies outside its workspace", printable(touched.path));
    Change change{.root = *root == stage_.header().roots.front() ? 0U : 1U,
                  .path = relative_path(touched.path, *root),
                  .before = touched.before,
                  .after = touched.settled ? touched.after : last_version(touched),
                  .state = ChangeState::applied,
                  .slot = touched.slot};
    const std::vector<std::string>& holders = judge_.git_folders(parent_path(touched.path));
    const GitPart part =
        holders.empty() ? GitPart::other : git_part(relative_path(touched.path, holders.back()));
    if (!holders.empty() && part != GitPart::config) change.repository = holders.front();
    if (part == GitPart::index && !change.is_folder()) change.role = ChangeRole::git_index;
    if (part == GitPart::object && !change.before.node.exists()) {
      const Touched* repository = log_.find(holders.back());
      if (repository == nullptr || repository->before.node.exists()) change.role = ChangeRole::git_object;
    }
    if (TRY(is_idle(change, touched.settled))) return {};
    if (touched.partial && holders.empty()) {
      warnings_.push_back(fmt::format(
          "you and the run took turns at the same part of {}; `undo` takes it back only to your last edit",
          printable(stage_.shown_path(change))));
    }
    if (change.before.node.exists() && change.after.node.exists() &&
        change.before.node.is_folder() != change.after.node.is_folder()) {
      stage_.changes().push_back(change);
      stage_.changes().back().after = {};
      change.before = {};
    }
    stage_.changes().push_back(std::move(change));
    return {};
  }

  Stage& stage_;
  const LiveLog& log_;
  RunIs run_;
  storage::Tree store_;
  std::vector<storage::Tree> hosts_;
  const View host_;
  const Protection protection_;
  Judge judge_;
  std::vector<std::string> warnings_;
};

}  // namespace

Result<std::vector<std::string>> take_in_live(Stage& stage, RunIs run) {
  const LiveLog log = TRY(LiveLog::read(stage.folder(), run == RunIs::over));
  if (run == RunIs::over) remove_stand_ins(log);
  TRY(take_in(stage, {.held_over = log.held_over()}, run));
  storage::Tree store = TRY(storage::Tree::open(stage.folder()));
  return LiveIntake(stage, log, run, std::move(store), TRY(stage.open_roots())).run();
}

}  // namespace cofferdam::workspace
