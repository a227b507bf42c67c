#include "run/machine/lending.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <algorithm>
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::run {
namespace {

/// Only a process of the mounts' own namespace can copy them.
Result<Fd> copy_from_within(int mounts, int path, bool writable) {
  const Fd users(ioctl(mounts, NS_GET_USERNS));
  if (!users || setns(users.get(), CLONE_NEWUSER) != 0 || setns(mounts, CLONE_NEWNS) != 0)
    return fail_errno("cannot enter the sandbox's mounts");
  Fd tree(open_tree(path, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  mount_attr change{.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0U : MOUNT_ATTR_RDONLY)};
  if (!tree || mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) != 0)
    return fail_errno("cannot copy the sandbox's mounts");
  return tree;
}

Result<Fd> open_to_lend(int root, const std::string& path, bool make) {
  auto found = open_beneath(root, relative_path(path, "/"), O_PATH);
  if (found || found.error().code != ENOENT || !make) return found;
  const Fd parent = TRY(open_to_lend(root, parent_path(path), true));
  if (mkdirat(parent.get(), file_name(path).c_str(), 0755) != 0 && errno != EEXIST)
    return fail_errno("cannot make {}", printable(path));
  return open_beneath(parent.get(), file_name(path), O_PATH);
}

/// The folder beyond which nothing that the sandbox renames can carry a mount to `path`.
std::string reach_of_renames(const sandbox::Spec& spec, const sandbox::Mount& holder, int source) {
  if (spec.image) return "/";
  struct statfs system{};
  if (holder.kind == sandbox::MountKind::staged && fstatfs(source, &system) == 0 &&
      system.f_type == OVERLAYFS_SUPER_MAGIC)
    return holder.target;
  std::string outermost = holder.target;
  for (const sandbox::Mount& mount : spec.mounts) {
    if (is_within(outermost, mount.target)) outermost = mount.target;
  }
  return outermost;
}

/// In a folder of the host's, what keeps a guarded or hidden path in its place is not among the copied
/// mounts. The sandbox may have moved such a folder, so its name does not tell whether it lies at `path`.
Status check_writes_are_held(const sandbox::Spec& spec, const sandbox::Mount& holder, const std::string& path,
                             int source) {
  using sandbox::MountKind;
  const std::string reach = reach_of_renames(spec, holder, source);
  for (const sandbox::Mount& bound : spec.mounts) {
    const auto is_pinned_in_it = [&](const sandbox::Mount& inner) {
      return inner.kind != MountKind::writable && inner.target != bound.target &&
             is_within(inner.target, bound.target);
    };
    const bool is_live =
        bound.kind == MountKind::mediated && (&bound == &holder || is_within(bound.target, path));
    if (is_live || (bound.kind == MountKind::writable && is_within(bound.target, reach) &&
                    std::ranges::any_of(spec.mounts, is_pinned_in_it))) {
      return refuse(
          "Cofferdam refuses to bind {} for writing: writes to {} reach the host at once, and its protected "
          "paths "
          "could not be held. Bind it with `:ro`, or bind a folder of a staged workspace",
          printable(path), printable(bound.target));
    }
  }
  return {};
}

}  // namespace

Result<Fd> lend(const sandbox::Sandbox& sandbox, const sandbox::Spec& spec, const std::string& path,
                bool writable, bool make) {
  const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, path);
  if (path != normalise_path(path) || holder == nullptr ||
      (holder->purpose == sandbox::Purpose::system && holder->kind != sandbox::MountKind::empty)) {
    return refuse(
        "Cofferdam refuses to bind {}: only the workspace, the home, /tmp and the folders of [files] can be "
        "bound",
        printable(path));
  }
  const auto source = open_to_lend(sandbox.root(), path, make);
  if (!source && source.error().code == ELOOP)
    return refuse("Cofferdam refuses to bind {}: it leads through a symlink", printable(path));
  if (!source) return bad_input("bind source path does not exist: {}", printable(path));
  if (writable) TRY(check_writes_are_held(spec, *holder, path, source->get()));
  const Fd mounts = TRY(open_file(fmt::format("/proc/{}/ns/mnt", sandbox.pid()), O_RDONLY));
  auto [ours, theirs] = TRY(Channel::make_pair());
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot copy the sandbox's mounts");
  if (pid == 0) {
    const Result<Fd> tree = copy_from_within(mounts.get(), source->get(), writable);
    (void)(tree ? answer(theirs, Result<Done>(), {tree->get()}) : theirs.reply(Failure(tree.error())));
    _exit(0);
  }
  theirs = Channel();
  const Child child = TRY(Child::adopt(pid));
  return std::move(TRY(take_answer<Done>(ours, std::chrono::seconds(30))).descriptors.at(0));
}

}  // namespace cofferdam::run
