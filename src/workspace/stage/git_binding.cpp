#include "workspace/stage/git_binding.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/stage/collect.hpp"

namespace cofferdam::workspace {
namespace {

void hold_change(Change& change, const std::string& obstacle) {
  // New objects harm nothing, and let the user take the run's commits with git itself.
  if (change.role == ChangeRole::git_object || change.state == ChangeState::applied ||
      !change.obstacle.empty())
    return;
  change.state = ChangeState::waiting;
  change.obstacle = obstacle;
}

std::string name_of_head(const std::string& head) {
  constexpr std::string_view branch = "ref: refs/heads/";
  return printable(head.starts_with(branch) ? trim(head).substr(branch.size()) : trim(head).substr(0, 12),
                   100);
}

struct Checkout {
  std::string folder;
  std::string git_folder;
  std::string repository;                       ///< Empty if none of its refs, index or logs change.
  std::unordered_set<std::uint64_t> committed;  ///< The `path_key`s whose entries in the index change.
  std::string obstacle;
};

class Binder {
 public:
  Binder(Stage& stage, const View& before, const View& after, Judge& judge)
      : stage_(stage), header_(stage.header()), before_(before), after_(after), judge_(judge) {}

  Status run() {
    for (std::size_t index = 0; index < stage_.changes().size(); ++index) {
      const Change& change = stage_.changes()[index];
      if (change.is_bound()) moving_.insert(change.repository);
      if (change.role == ChangeRole::git_index) indexes_.emplace(stage_.host_path(change), index);
    }
    const Checkout* const top = TRY(checkout_of(header_.roots.front()));
    for (Change& change : stage_.changes()) {
      TRY(bind(change));
      if (top != nullptr && !top->obstacle.empty()) hold_change(change, top->obstacle);
    }
    for (const auto& [folder, checkout] : checkouts_) {
      if (!checkout.obstacle.empty() && !checkout.repository.empty())
        hold_repository(stage_, checkout.repository, checkout.obstacle);
    }
    std::map<std::string, std::string> harmful;
    for (const Change& change : stage_.changes()) {
      if (std::string harm = harm_to_unseen(change); !harm.empty()) harmful.emplace(change.repository, harm);
    }
    for (const auto& [repository, harm] : harmful) hold_repository(stage_, repository, harm);
    if (top != nullptr) recognise_head(*top);
    return {};
  }

 private:
  [[nodiscard]] bool is_seen(const std::string& path) const {
    return std::ranges::any_of(header_.roots, [&](const std::string& root) { return is_within(path, root); });
  }

  Status bind(Change& change) {
    if (!change.repository.empty()) {
      if (change.is_folder() && change.role != ChangeRole::git_object) change.follows = change.repository;
      return {};
    }
    const std::string path = stage_.host_path(change);
    if (!judge_.git_folders(parent_path(path)).empty()) return {};
    const Checkout* const checkout = TRY(checkout_of(parent_path(path)));
    if (checkout == nullptr) return {};
    if (!checkout->obstacle.empty()) hold_change(change, checkout->obstacle);
    // A protected path has its own review, and the folder of a new repository holds its objects.
    if (!change.guard.empty() || checkout->repository.empty() || is_within(checkout->git_folder, path))
      return {};
    change.follows = checkout->repository;
    change.committed = checkout->committed.contains(path_key(relative_path(path, checkout->folder)));
    return {};
  }

  /// The nearest one that holds `folder`, or null.
  Result<const Checkout*> checkout_of(const std::string& folder) {
    if (const auto known = nearest_.find(folder); known != nearest_.end()) return known->second;
    if (!is_seen(folder)) return nullptr;
    std::optional<std::string> git_folder = git_folder_of(after_, folder);
    if (!git_folder) git_folder = git_folder_of(before_, folder);
    const Checkout* found = nullptr;
    if (git_folder && is_seen(*git_folder)) {
      found = &(checkouts_[folder] = TRY(examine(folder, *git_folder)));
    } else {
      found = TRY(checkout_of(parent_path(folder)));
    }
    return nearest_[folder] = found;
  }

  Result<Checkout> examine(const std::string& folder, const std::string& git_folder) {
    Checkout checkout{.folder = folder, .git_folder = git_folder, .obstacle = switch_in(folder, git_folder)};
    const std::vector<std::string>& holders = judge_.git_folders(git_folder);
    if (!holders.empty() && moving_.contains(holders.front())) checkout.repository = holders.front();
    const auto changed = indexes_.find(join_path(git_folder, "index"));
    if (changed == indexes_.end()) return checkout;
    const Change& index = stage_.changes()[changed->second];
    if (index.after.node.type != storage::NodeType::file) return checkout;
    // A live run's version is on the host, and the stage has both it and the one before.
    const bool is_live = index.state == ChangeState::applied;
    const std::size_t slot = stage_.slot_of(changed->second);
    storage::Tree store = TRY(storage::Tree::open(stage_.folder()));
    Fd present = TRY(storage::Tree::open(header_.roots[index.root])).open_regular(index.path).value_or(Fd());
    const Fd staged = is_live
                          ? store.open_regular(Stage::base_slot(slot)).value_or(std::exchange(present, Fd()))
                          : TRY(store.open_regular(stage_.staged_slot(changed->second)));
    if (!staged) return checkout;
    if (is_live) present = store.open_regular(Stage::replaced_slot(slot)).value_or(Fd());
    const std::vector<std::uint64_t> keys = TRY(stage_.git().differing_paths(staged.get(), present.get()));
    checkout.committed.insert(keys.begin(), keys.end());
    return checkout;
  }

  /// Git rewrites HEAD only to leave a branch, or to come back to it.
  [[nodiscard]] std::string switch_in(const std::string& folder, const std::string& git_folder) const {
    const std::optional<struct stat> status = status_of(join_path(git_folder, "HEAD"));
    if (!status || !changed_since(storage::Node::from(*status), header_.started)) return {};
    const std::string head = head_of(before_, git_folder);
    if (folder != header_.roots.front())
      return fmt::format("{} to {} in {}", switched_branch, name_of_head(head), printable(folder));
    if (header_.head.empty() || head == header_.head) return {};
    return fmt::format("{} from {} to {}", switched_branch, name_of_head(header_.head), name_of_head(head));
  }

  /// Once the user has switched back, a HEAD that the run changed too is in conflict no more.
  void recognise_head(const Checkout& top) {
    const std::string path = join_path(top.git_folder, "HEAD");
    for (Change& change : stage_.changes()) {
      if (change.conflict && !header_.head.empty() && stage_.host_path(change) == path)
        change.original = sha256_hex(header_.head);
    }
  }

  /// To git inside, a checkout that is not mounted looks deleted.
  [[nodiscard]] std::string harm_to_unseen(const Change& change) const {
    if (!change.is_bound() || !change.before.node.is_leaf()) return {};
    const bool is_dropped = file_name(change.path) == "gitdir" && !change.after.node.exists();
    if (!is_dropped && change.role != ChangeRole::git_index) return {};
    const std::string git_folder = parent_path(stage_.host_path(change));
    const std::optional<std::string> entry =
        file_name(git_folder) == ".git" ? git_folder : worktree_entry(before_, git_folder);
    if (!entry || is_seen(parent_path(*entry)) || before_.type(*entry) == storage::NodeType::none) return {};
    return fmt::format("it would {} the checkout {}, which the run could not see",
                       change.after.node.exists() ? "change" : "cut off", printable(parent_path(*entry)));
  }

  Stage& stage_;
  const StageHeader& header_;
  const View& before_;
  const View& after_;
  Judge& judge_;
  std::set<std::string> moving_;
  std::map<std::string, std::size_t> indexes_;
  std::map<std::string, Checkout> checkouts_;
  std::map<std::string, const Checkout*> nearest_;
};

}  // namespace

Status bind_to_repositories(Stage& stage, const View& before, const View& after, Judge& judge) {
  return Binder(stage, before, after, judge).run();
}

void hold_repository(Stage& stage, const std::string& repository, const std::string& obstacle) {
  for (Change& change : stage.changes()) {
    if (change.repository == repository || change.follows == repository) hold_change(change, obstacle);
  }
}

}  // namespace cofferdam::workspace
