#include "workspace/stage/intake.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/protect/judge.hpp"
#include "workspace/stage/collect.hpp"
#include "workspace/stage/git_binding.hpp"
#include "workspace/stage/git_masks.hpp"

namespace cofferdam::workspace {
namespace {

/// An overlay's own marks would mislead the next overlay, for which this file will be the lower one.
Status strip_overlay_marks(storage::Tree& tree, const std::string& path, mode_t mode) {
  const Fd file = TRY(tree.open_regular(path));
  const ssize_t size = ::flistxattr(file.get(), nullptr, 0);
  if (size <= 0) return {};
  std::string names(static_cast<std::size_t>(size), '\0');
  if (::flistxattr(file.get(), names.data(), names.size()) < 0)
    return fail_errno("cannot examine {}", printable(path));
  const bool writable = (mode & S_IWUSR) != 0;
  if (!writable) ::fchmod(file.get(), mode | S_IWUSR);
  for (const std::string_view name : split(names, '\0')) {
    if (name.starts_with("user.overlay.")) ::fremovexattr(file.get(), std::string(name).c_str());
  }
  if (!writable) ::fchmod(file.get(), mode);
  return {};
}

class Intake {
 public:
  Intake(Stage& stage, const Baseline& baseline, RunIs run, storage::Tree store,
         std::vector<storage::Tree> hosts)
      : stage_(stage),
        header_(stage.header()),
        baseline_(baseline),
        is_over_(run == RunIs::over),
        store_(std::move(store)),
        hosts_(std::move(hosts)),
        protection_(header_.roots, header_.protection) {}

  Status run() {
    std::map<std::string, std::string> spoiled;
    if (is_over_ && !header_.live) spoiled = TRY(unmask_hidden_paths(stage_));
    std::vector<Change> found = TRY(collect());
    if (found.empty()) return {};
    TRY(extend_protection(found));
    Judge judge(protection_, before_, after_, stage_.git());
    note_possible_moves(found, judge);
    for (Change& change : found) {
      const Judgement judgement =
          judge.judge(stage_.host_path(change), change.before.node.type, change.after.node.type);
      if (TRY(is_idle(change, judgement))) continue;
      TRY(admit(std::move(change), judgement));
    }
    TRY(stage_.git().status());
    if (!is_over_) return {};
    if (!header_.live) TRY(bind_to_repositories(stage_, before_, after_, judge));
    for (const auto& [index, path] : spoiled) {
      const std::vector<std::string>& holders = judge.git_folders(parent_path(index));
      if (!holders.empty())
        hold_repository(stage_, holders.front(), "git has removed or emptied the hidden " + printable(path));
    }
    std::vector<std::string> files;
    for (std::size_t index = 0; index < stage_.changes().size(); ++index) {
      if (stage_.changes()[index].after.node.type == storage::NodeType::file)
        files.push_back(stage_.staged_slot(index));
    }
    // The overlay is volatile, so nothing that the run wrote is on the disk yet.
    if (!files.empty()) files.emplace_back("stage.json");
    return storage::sync_files(store_, files);
  }

 private:
  static std::string upper_path(const Change& change) {
    return join_path(Stage::upper(change.root), change.path);
  }

  Result<std::vector<Change>> collect() {
    std::vector<Change> found;
    for (std::size_t root = 0; root < hosts_.size(); ++root) {
      storage::Tree upper = TRY(storage::Tree::open(join_path(stage_.folder(), Stage::upper(root))));
      for (Change& change : TRY(collect_changes(upper, hosts_[root], header_.started))) {
        change.root = root;
        const std::string path = stage_.host_path(change);
        if (change.before.node.type == storage::NodeType::link && is_stand_in(path)) change.before = {};
        if (header_.live) {
          // The run's own harmless edits have changed the host too, so the time does not tell.
          const auto held = baseline_.held_over.find(path);
          const bool is_held = held != baseline_.held_over.end();
          if (!is_held && change.before.node.is_folder() && change.after.node.is_folder()) continue;
          change.conflict =
              is_held ? change.before.node.is_leaf() && !held->second.same_version(change.before.node)
                      : change.conflict;
        }
        found.push_back(std::move(change));
      }
    }
    return found;
  }

  /// Paths are protected if anything leads to them either before the changes or after.
  Status extend_protection(const std::vector<Change>& changes) {
    Survey known = baseline_.survey ? *baseline_.survey : TRY(survey(header_.roots));
    protection_.extend(known, before_, stage_.git());
    for (const Change& change : changes) {
      const storage::Node& after = change.after.node;
      // The judge reads staged files by path, so no folder may hide one. Its real mode is in the change.
      if (is_over_ && after.is_folder() && (after.mode & S_IXUSR) == 0) {
        TRY(store_.set_mode(upper_path(change), after.mode | S_IXUSR));
      }
      after_.replace(stage_.host_path(change), after.type, join_path(stage_.folder(), upper_path(change)));
      if (after.exists()) known.note(stage_.host_path(change), after.type == storage::NodeType::link);
    }
    protection_.extend(known, after_, stage_.git());
    return {};
  }

  void note_possible_moves(const std::vector<Change>& changes, Judge& judge) const {
    const auto removes_folder = [](const Change& change) {
      return change.before.node.is_folder() && !change.after.node.exists();
    };
    if (std::ranges::none_of(changes, removes_folder)) return;
    for (const Change& change : changes) {
      if (!change.after.node.is_leaf()) continue;
      judge.note_arrival(stage_.host_path(change), change.before.node.type, change.after.node.type);
    }
  }

  /// Whether a change makes no difference that is worth a review, a conflict or a write.
  Result<bool> is_idle(Change& change, const Judgement& judgement) {
    if (!change.before.node.is_leaf() || !change.after.node.is_leaf()) return false;
    // Git only freshens the time of an object that it has. Anything more would be tampering.
    if (judgement.part == GitPart::object && judgement.guard.empty()) return true;
    if (judgement.part == GitPart::index && judgement.guard.empty()) return is_refreshed_index(change);
    const bool is_sensitive = !judgement.guard.empty() || judgement.memory;
    return is_sensitive && change.before.node.mode == change.after.node.mode &&
           storage::same_content(store_, upper_path(change), hosts_[change.root], change.path)
               .value_or(false);
  }

  Result<bool> is_refreshed_index(Change& change) {
    const std::string staged =
        TRY(version_digest(stage_.git(), store_, upper_path(change), ChangeRole::git_index));
    const std::string host =
        TRY(version_digest(stage_.git(), hosts_[change.root], change.path, ChangeRole::git_index));
    if (!staged.empty() && staged == host) return true;
    if (!change.conflict || !baseline_.index || baseline_.index_path != stage_.host_path(change))
      return false;
    const std::string original = TRY(stage_.git().index_digest(baseline_.index.get()));
    change.conflict = host != original;
    if (change.conflict) change.original = original;
    return staged == original;
  }

  Status admit(Change change, const Judgement& judgement) {
    change.guard = judgement.guard;
    change.memory = judgement.memory && !change.is_folder();
    change.state = change.guard.empty() && !header_.review ? ChangeState::due : ChangeState::waiting;
    if (change.guard.empty() && judgement.part != GitPart::config) change.repository = judgement.repository;
    if (!change.repository.empty() && judgement.part == GitPart::index) change.role = ChangeRole::git_index;
    if (!change.repository.empty() && judgement.part == GitPart::object && !change.before.node.exists() &&
        before_.type(change.repository) == storage::NodeType::folder) {
      change.role = ChangeRole::git_object;
    }
    if (is_over_) TRY(make_safe(change));
    if (change.state == ChangeState::waiting || change.role == ChangeRole::git_index) {
      if (change.before.node.is_leaf()) {
        change.before.digest =
            TRY(version_digest(stage_.git(), hosts_[change.root], change.path, change.role));
      }
    }
    if (change.role == ChangeRole::git_index) {
      change.after.digest = TRY(version_digest(stage_.git(), store_, upper_path(change), change.role));
    }
    if (change.guard.starts_with("git config: ") && is_over_ && !header_.live && !header_.review &&
        !change.conflict) {
      TRY(admit_harmless_part(change));
    }
    stage_.changes().push_back(std::move(change));
    return {};
  }

  Status make_safe(Change& change) {
    storage::Node& node = change.after.node;
    const std::string path = upper_path(change);
    if (node.is_folder()) node.mode &= ~S_ISUID;
    if (!node.is_leaf() || node.type == storage::NodeType::link) return {};
    if ((node.mode & ~0777U) != 0) TRY(store_.set_mode(path, node.mode &= 0777));
    if (node.type != storage::NodeType::file) return {};
    // Through a second name, a file that was applied could change one that is still to be reviewed.
    const bool is_sensitive = !change.guard.empty() || change.memory || file_name(path).starts_with("config");
    if (node.links > 1 && is_sensitive) {
      storage::Tree spare = TRY(storage::Tree::open(stage_.folder()));
      const storage::Place copy = TRY(spare.prepare("unshared"));
      ::unlinkat(copy.folder, copy.name.c_str(), 0);
      TRY(storage::copy_leaf(store_, path, copy));
      const storage::Place place = TRY(store_.prepare(path));
      if (::renameat(copy.folder, copy.name.c_str(), place.folder, place.name.c_str()) != 0) {
        return fail_errno("cannot separate {} from its other names", printable(change.path));
      }
    }
    return strip_overlay_marks(store_, path, node.mode);
  }

  /// A new remote need not wait because a risky key was set in the same run.
  Status admit_harmless_part(Change& whole) {
    const std::string path = stage_.host_path(whole);
    if (whole.after.node.type != storage::NodeType::file) return {};
    const std::optional<std::string> text = stage_.git().harmless_changes(
        before_.read(path, max_git_config).value_or(""), after_.read(path, max_git_config).value_or(""));
    if (!text) return {};
    stage_.changes().push_back({.root = whole.root,
                                .path = whole.path,
                                .before = whole.before,
                                .state = ChangeState::due,
                                .role = ChangeRole::harmless_part});
    const std::string slot = stage_.staged_slot(stage_.changes().size() - 1);
    const mode_t mode = whole.before.node.exists() ? whole.before.node.mode : whole.after.node.mode;
    // On a full disk the config waits whole.
    if (!store_.prepare(slot) ||
        !write_file(join_path(stage_.folder(), slot), *text, mode & 0666, Durability::cached)) {
      stage_.changes().pop_back();
      return {};
    }
    const storage::Node written = TRY(store_.node(slot));
    stage_.changes().back().after = {written, TRY(store_.digest(slot))};
    whole.role = ChangeRole::whole_config;
    return {};
  }

  Stage& stage_;
  const StageHeader& header_;
  const Baseline& baseline_;
  bool is_over_;
  storage::Tree store_;
  std::vector<storage::Tree> hosts_;
  Protection protection_;
  View before_;
  View after_;
};

}  // namespace

Baseline Baseline::of(const std::string& workspace) {
  Baseline baseline;
  if (const std::optional<std::string> folder = git_folder_of(View(), workspace)) {
    baseline.head = head_of(View(), *folder);
    baseline.index_path = join_path(*folder, "index");
    if (View().type(baseline.index_path) == storage::NodeType::file) {
      baseline.index.reset(
          ::open(baseline.index_path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    }
  }
  return baseline;
}

void Baseline::save(const std::string& folder) const {
  struct stat status{};
  const std::string path = join_path(folder, Stage::saved_index);
  if (!index || exists(path) || ::fstat(index.get(), &status) != 0) return;
  const std::string draft = path + ".draft";
  const Result<Fd> copy = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  off_t copied = 0;
  while (copy && copied < status.st_size &&
         ::sendfile(copy->get(), index.get(), &copied, max_git_index) > 0) {
  }
  if (copied != status.st_size || ::rename(draft.c_str(), path.c_str()) != 0) ::unlink(draft.c_str());
}

Baseline Baseline::saved_in(const Stage& stage) {
  Baseline baseline = of(stage.header().roots.front());
  baseline.index = open_file(join_path(stage.folder(), Stage::saved_index), O_RDONLY).value_or(Fd());
  return baseline;
}

Status take_in(Stage& stage, const Baseline& baseline, RunIs run) {
  std::vector<storage::Tree> hosts = TRY(stage.open_roots());
  storage::Tree store = TRY(storage::Tree::open(stage.folder()));
  stage.changes().clear();
  return Intake(stage, baseline, run, std::move(store), std::move(hosts)).run();
}

}  // namespace cofferdam::workspace
