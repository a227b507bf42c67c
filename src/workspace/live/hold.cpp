#include "workspace/live/hold.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>
#include <ranges>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/live/entry.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {
namespace {

/// In a child, for which the sandbox's user namespace is the only privilege. Returns an errno.
int mount_from_host(int mounts, const char* source, const char* folder, const char* name) {
  // A file can be bound only from a mount namespace that we are in, and that this user namespace owns.
  if (::setns(::ioctl(mounts, NS_GET_USERNS), CLONE_NEWUSER) != 0 || ::unshare(CLONE_NEWNS) != 0)
    return errno;
  const int file = ::open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | AT_SYMLINK_NOFOLLOW);
  mount_attr limits{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                    .propagation = MS_PRIVATE};
  if (file < 0 || ::mount_setattr(file, "", AT_EMPTY_PATH, &limits, sizeof limits) != 0 ||
      ::setns(mounts, CLONE_NEWNS) != 0 || ::chdir(folder) != 0)
    return errno;
  ::umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW);
  return ::move_mount(file, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH) == 0 ? 0 : errno;
}

void remove_stand_in(const std::string& path) {
  // A folder in which the user has put something stays.
  std::ignore = remove_entry(path, !is_stand_in(path));
}

}  // namespace

Hold::Kind Hold::kind_of(const std::string& path) const {
  if (const auto found = held_.find(path); found != held_.end()) return found->second;
  for (std::string at = path; !gone_.empty() && at.size() > 1; at = parent_path(at)) {
    if (gone_.contains(at)) return Kind::gone;
  }
  return Kind::none;
}

std::string Hold::slot(const std::string& path) const {
  const std::size_t root = is_within(path, header_.roots.front()) ? 0 : 1;
  return normalise_path(
      fmt::format("{}/{}/{}", stage_, Stage::upper(root), relative_path(path, header_.roots.at(root))));
}

storage::Node Hold::node(const std::string& path) const {
  return is_gone(path) ? storage::Node() : node_at(location(path));
}

Result<std::vector<std::string>> Hold::list(const std::string& folder) const {
  std::set<std::string> paths;
  for (const FolderEntry& entry : TRY(list_folder(folder))) paths.insert(join_path(folder, entry.name));
  for (const FolderEntry& entry : list_folder(slot(folder)).value_or(std::vector<FolderEntry>()))
    paths.insert(join_path(folder, entry.name));
  std::erase_if(paths, [&](const std::string& path) { return !node(path).exists(); });
  return std::vector(paths.begin(), paths.end());
}

bool Hold::touches(const std::string& path) const {
  if (held_.empty()) return false;
  const auto below = held_.lower_bound(path + "/");
  return kind_of(path) != Kind::none || (below != held_.end() && is_within(below->first, path));
}

bool Hold::has_host_changed(const std::string& path) const {
  const auto held = log_.held_over().find(path);
  return held != log_.held_over().end() && !held->second.same_version(node_at(path));
}

void Hold::rebase(const std::string& path) {
  log_.note(HeldOver{path, {node_at(path)}});
}

Status Hold::mark_gone(const std::string& path) {
  // To the intake, a node of any other kind is a whiteout.
  TRY(outcome_of(::mknod(slot(path).c_str(), S_IFSOCK | 0600, 0)));
  held_[path] = Kind::gone;
  gone_.insert(path);
  has_had_removals_ = true;
  return {};
}

/// Makes the stage's folder for `folder`. If the run had removed that, what was in it stays removed.
Status Hold::revive(const std::string& folder) {
  const std::string upper = slot(folder);
  if (is_folder(upper)) return {};
  TRY(revive(parent_path(folder)));
  const bool was_gone = gone_.erase(folder) > 0;
  if (was_gone) ::unlink(upper.c_str());
  held_.erase(folder);
  TRY(outcome_of(::mkdir(upper.c_str(), 0700)));
  TRY(outcome_of(::chmod(upper.c_str(), node_at(folder).mode | S_IRWXU)));
  if (!was_gone) return {};
  for (const FolderEntry& entry : TRY(list_folder(folder))) TRY(mark_gone(join_path(folder, entry.name)));
  return {};
}

/// Leaves the slot free.
Status Hold::prepare(const std::string& path) {
  if (held_.size() >= max_paths && !held_.contains(path)) {
    tell_(fmt::format("{} protected paths are held, which is the limit; further writes to such paths fail",
                      max_paths));
    return call_fails(EDQUOT);
  }
  if (kind_of(path) == Kind::none) rebase(path);
  TRY(log_.flush());
  TRY(revive(parent_path(path)));
  TRY(remove_tree(slot(path)));
  held_.erase(path);
  held_.erase(held_.lower_bound(path + "/"), held_.lower_bound(path + "0"));
  gone_.erase(path);
  gone_.erase(gone_.lower_bound(path + "/"), gone_.lower_bound(path + "0"));
  return {};
}

Status Hold::put(const std::string& path, const std::function<Status(const std::string&)>& fill) {
  const std::string draft = stage_ + "/held";
  ::unlink(draft.c_str());
  TRY(fill(draft));
  const bool was_gone = is_gone(path);
  TRY(prepare(path));
  TRY(outcome_of(::rename(draft.c_str(), slot(path).c_str())));
  held_[path] = Kind::leaf;
  if (was_gone) list_gone_for_git();
  return {};
}

Status Hold::add_stand_in(const std::string& path, const std::function<int(const Entry&)>& make) {
  const Entry entry = TRY(Entry::reach(path));
  log_.note(StandIn{path});
  Status made = log_.flush();
  if (made) made = outcome_of(make(entry));
  if (!made) log_.note(StandIn{path, true});
  return made;
}

Status Hold::make_folder(const std::string& path, mode_t mode) {
  if (node_at(path).is_leaf()) {
    tell_(fmt::format("{} cannot become a folder before its removal is reviewed", printable(path)));
    return call_fails(EACCES);
  }
  if (!exists(path))
    TRY(add_stand_in(path, [&](const Entry& entry) { return ::mkdirat(entry.at(), entry.text(), mode); }));
  TRY(revive(path));
  held_[path] = Kind::folder;
  list_gone_for_git();
  return {};
}

Status Hold::set_folder_mode(const std::string& path, mode_t mode) {
  if (kind_of(path) == Kind::none) rebase(path);
  TRY(log_.flush());
  TRY(revive(path));
  held_[path] = Kind::folder;
  return outcome_of(::chmod(slot(path).c_str(), mode | S_IRWXU));
}

Status Hold::remove(const std::string& path) {
  if (log_.stand_ins().contains(path)) {
    remove_stand_in(path);
    log_.note(StandIn{path, true});
  }
  if (!node_at(path).exists()) return forget(path);
  TRY(prepare(path));
  TRY(mark_gone(path));
  list_gone_for_git();
  return {};
}

Status Hold::forget(const std::string& path) {
  const bool was_gone = is_gone(path);
  TRY(prepare(path));
  // A folder that only led to it would pass for one that the run has made.
  for (std::string at = parent_path(path); std::ranges::count(header_.roots, at) == 0 && !held_.contains(at);
       at = parent_path(at)) {
    if (::rmdir(slot(at).c_str()) != 0) break;
  }
  if (was_gone) list_gone_for_git();
  return {};
}

Status Hold::mount_over(const std::string& source, const std::string& target) const {
  const std::string folder = parent_path(target);
  const std::string name = file_name(target);
  const pid_t child = ::fork();
  if (child == 0)
    ::_exit(mount_from_host(inside_.mounts.get(), source.c_str(), folder.c_str(), name.c_str()));
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child) return fail_errno("cannot mount it");
  errno = WEXITSTATUS(status);
  return status == 0 ? Status() : fail_errno("cannot mount it");
}

bool Hold::is_shown(const std::string& path) const {
  const std::optional<struct stat> held = status_of(slot(path));
  const std::optional<struct stat> seen = status_of(descriptor_path(inside_.root.get()) + path);
  return held && seen && held->st_ino == seen->st_ino && held->st_dev == seen->st_dev;
}

void Hold::show(const std::string& path) {
  if (!has(path) || is_shown(path)) return;
  Status shown;
  if (equal_ignoring_case(file_name(path), "commondir") &&
      file_name(parent_path(parent_path(path))) != "worktrees" && !exists(path)) {
    shown = refuse("git on the host would stop at its stand-in");
  } else if (!exists(path)) {
    shown = add_stand_in(
        path, [](const Entry& entry) { return ::symlinkat(stand_in_target, entry.at(), entry.text()); });
  }
  if (shown) shown = mount_over(slot(path), path);
  if (!shown)
    tell_(fmt::format("{} is held for review, but the run cannot see it: {}", printable(path),
                      shown.error().message));
}

/// Or `git checkout` would find such a file in its way, and `git add -A` would bring it back.
void Hold::list_gone_for_git() {
  std::string patterns = "\n";
  for (const std::string& path : gone_) {
    std::string top = parent_path(path);
    while (top.size() > 1 && !exists(top + "/.git")) top = parent_path(top);
    patterns += ignore_pattern(relative_path(path, top));
  }
  for (const std::string& list : inside_.ignore_lists) {
    const std::string ours = fmt::format("{}/ignore-{}", stage_, file_name(list));
    const auto [known, is_new] = ignore_lists_.try_emplace(list);
    if (is_new) known->second = read_file(descriptor_path(inside_.root.get()) + list).value_or("");
    const Result<Fd> file = open_file(ours, O_WRONLY | O_CREAT, 0644);
    const std::string text = known->second + patterns;
    if (!file || !write_all(file->get(), text) || ::ftruncate(file->get(), std::ssize(text)) != 0 ||
        (is_new && !mount_over(ours, list)))
      tell_("git inside may take the protected files that the run has removed for new ones");
  }
}

void remove_stand_ins(const LiveLog& log) {
  for (const std::string& path : std::views::reverse(log.stand_ins())) remove_stand_in(path);
}

}  // namespace cofferdam::workspace
