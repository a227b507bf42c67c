#include "sandbox/native/root.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr const char* empty_folder = "/run/.cofferdam/empty";
constexpr const char* pins_folder = "/run/.cofferdam/pins";
constexpr unsigned no_privileges = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

using MountOptions = std::vector<std::pair<const char*, std::string>>;

Result<Fd> new_file_system(const char* type, const MountOptions& options, unsigned attributes) {
  const Fd context(fsopen(type, FSOPEN_CLOEXEC));
  if (!context) return fail_errno("the kernel has no {} for us", type);
  for (const auto& [key, value] : options) {
    const int set = value.empty() ? fsconfig(context.get(), FSCONFIG_SET_FLAG, key, nullptr, 0)
                                  : fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0);
    if (set != 0) return fail_errno("{} refuses its option {}", type, key);
  }
  Fd mounted(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0
                 ? fsmount(context.get(), FSMOUNT_CLOEXEC, attributes)
                 : -1);
  if (!mounted) return fail_errno("cannot make a new {}", type);
  return mounted;
}

Status add_attributes(int tree, unsigned attributes, unsigned flags) {
  mount_attr change{.attr_set = attributes};
  if (mount_setattr(tree, "", AT_EMPTY_PATH | flags, &change, sizeof change) != 0)
    return fail_errno("cannot restrict it");
  return {};
}

/// A detached copy of what is at `path`, submounts included.
Result<Fd> copy_tree(int path, unsigned attributes) {
  Fd tree(open_tree(path, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  if (!tree) return fail_errno("cannot bind it");
  TRY(add_attributes(tree.get(), attributes, AT_RECURSIVE));
  return tree;
}

Status attach(int tree, int target) {
  if (move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return fail_errno("cannot attach it");
  }
  return {};
}

/// The working directory is the host's root while we build.
Result<Fd> open_source(const std::string& path) {
  auto source = open_beneath(AT_FDCWD, relative_path(path, "/"), O_PATH);
  if (!source && source.error().code == ELOOP)
    return refuse("{} now leads through a symlink", printable(path));
  return source;
}

bool is_folder_descriptor(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

Result<Fd> new_overlay(const Step& step) {
  const Fd lower = TRY(open_source(step.source));
  const Fd upper = TRY(open_file(step.upper, O_PATH | O_DIRECTORY));
  const Fd work = TRY(open_file(step.work, O_PATH | O_DIRECTORY));
  // Without `volatile`, unmounting syncs the whole file system that holds the changes.
  return new_file_system("overlay",
                         {{"lowerdir", descriptor_path(lower.get())},
                          {"upperdir", descriptor_path(upper.get())},
                          {"workdir", descriptor_path(work.get())},
                          {"userxattr", ""},
                          {"volatile", ""}},
                         no_privileges);
}

}  // namespace

Result<Root> Root::build(const Spec& spec, bool as_root) {
  if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return fail_errno("cannot make the mounts private");
  if (chdir("/") != 0) return fail_errno("cannot enter /");
  Root root(spec);
  root.root_ = TRY(new_file_system("tmpfs", {{"mode", "755"}}, no_privileges));
  // Laid over "/", where it hides nothing: our own root stays the host's until the pivot.
  TRY(attach(root.root_.get(), TRY(open_file("/", O_PATH)).get()));
  TRY(root.open_folder(empty_folder, true));
  TRY(root.write_new({landlock_test_file, "", 0444}));
  TRY(root.lay_etc());
  root.grants_ = {{"/", Access::list}, {"/etc", Access::read}};
  for (const Step& step : plan_mounts(spec, as_root)) {
    if (auto taken = root.take(step); !taken)
      return Failure(taken.error().within("mounting " + printable(step.target)));
  }
  for (const File& file : spec.files) TRY(root.add_file(file));
  return root;
}

/// The overlay hides its own upper layer, which lies in the folder that it is mounted on.
Status Root::lay_etc() {
  const Fd etc = TRY(open_folder("/etc", true));
  if (spec_->etc.empty()) return {};
  const std::string upper = path_before_pivot("/etc/upper");
  const std::string work = path_before_pivot("/etc/work");
  TRY(make_folders(upper, 0755));
  TRY(make_folders(work));
  if (auto overlay = new_overlay({.source = spec_->etc, .upper = upper, .work = work})) {
    etc_ = *std::move(overlay);
    return attach(etc_.get(), etc.get());
  }
  // A live run needs no overlay otherwise, and is the way out where there can be none.
  TRY(remove_tree(upper));
  TRY(remove_tree(work));
  using std::filesystem::copy_options;
  std::error_code error;
  std::filesystem::copy(spec_->etc, path_before_pivot("/etc"),
                        copy_options::recursive | copy_options::copy_symlinks, error);
  if (error) return fail("cannot fill /etc: {}", error.message());
  return {};
}

Result<Fd> Root::open_folder(const std::string& path, bool may_create) const {
  auto folder = open_beneath(root_.get(), relative_path(path, "/"), O_PATH | O_DIRECTORY);
  if (folder || folder.error().code != ENOENT || !may_create) return folder;
  return open_target(path, true, true);
}

Result<Fd> Root::open_target(const std::string& path, bool is_folder, bool may_create) const {
  const Fd parent = TRY(open_folder(parent_path(path), may_create));
  const std::string name = file_name(path);
  if (may_create) {
    const int made = is_folder ? mkdirat(parent.get(), name.c_str(), 0755)
                               : mknodat(parent.get(), name.c_str(), S_IFREG | 0644, 0);
    if (made != 0 && errno != EEXIST) return fail_errno("cannot make {}", printable(path));
  }
  auto target = open_beneath(parent.get(), name, O_PATH);
  if (!target && target.error().code == ELOOP) return refuse("it is a symlink inside; remove that link");
  return target;
}

Result<Fd> Root::new_mount(const Step& step) const {
  const unsigned read_only = step.writable ? 0 : MOUNT_ATTR_RDONLY;
  switch (step.action) {
    case Action::bind:
      return copy_tree(TRY(open_source(step.source)).get(), no_privileges | read_only);
    case Action::device:
      // A device stays writable on a read-only mount, while its mode and owner, which are the host's, do not.
      return copy_tree(TRY(open_source(step.source)).get(), MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY);
    case Action::overlay: {
      auto overlay = new_overlay(step);
      if (overlay || overlay.error().fault == Fault::refused) return overlay;
      return fail("{}. {}", overlay.error().message,
                  is_cache(*mount_showing(spec_->mounts, step.target))
                      ? "No layer can be laid over this cache; take it out of `cache` in [files]"
                      : "The workspace cannot be staged here; pass --live, which needs no overlay");
    }
    case Action::proc:
      return new_file_system("proc", {}, no_privileges | MOUNT_ATTR_NOEXEC | read_only);
    case Action::terminals:
      return new_file_system("devpts", {{"ptmxmode", "666"}, {"mode", "620"}, {"max", "256"}},
                             MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    default: {
      MountOptions options = {{"mode", step.target == spec_->home ? "700" : "1777"}};
      if (spec_->limits.memory) options.emplace_back("size", std::to_string(*spec_->limits.memory));
      return new_file_system("tmpfs", options, no_privileges);
    }
  }
}

Status Root::take(const Step& step) {
  if (step.action == Action::cover || step.action == Action::guard || step.action == Action::pin)
    return restrict_existing(step);
  if (step.action == Action::link) {
    const Fd parent = TRY(open_folder(parent_path(step.target), true));
    const std::string name = file_name(step.target);
    // A kept home may hold the link of an earlier run.
    if (read_link(parent.get(), name)) unlinkat(parent.get(), name.c_str(), 0);
    if (symlinkat(step.source.c_str(), parent.get(), name.c_str()) != 0 && errno != EEXIST)
      return fail_errno("cannot make the link");
    return {};
  }
  const Fd tree = TRY(new_mount(step));
  const Fd target = TRY(open_target(step.target, is_folder_descriptor(tree.get()), step.may_create));
  // The mount refuses writes. Landlock need not, and would refuse /dev/stdout where that is a file here.
  const Mount* shown = mount_showing(spec_->mounts, step.target);
  const bool is_mediated = shown != nullptr && shown->kind == MountKind::mediated;
  const bool is_device = step.action == Action::device || step.action == Action::terminals;
  if (step.writable || !is_within(step.target, "/etc")) {
    grants_.push_back({step.target, is_device                      ? Access::device
                                    : step.writable || is_mediated ? Access::write
                                                                   : Access::read});
  }
  return attach(tree.get(), target.get());
}

Status Root::restrict_existing(const Step& step) {
  const auto target = open_beneath(root_.get(), relative_path(step.target, "/"), O_PATH | O_NOFOLLOW);
  if (!target) {
    // What init cannot find, the command cannot find either.
    const bool absent = target.error().code == ENOENT || target.error().code == ENOTDIR;
    return absent ? Status() : Failure(target.error());
  }
  if (step.action == Action::pin)
    return pin(TRY(open_folder(parent_path(step.target), false)).get(), file_name(step.target));
  const char* blank = is_folder_descriptor(target->get()) ? empty_folder : landlock_test_file;
  const Fd cover = step.action == Action::cover ? TRY(open_beneath(root_.get(), blank + 1, O_PATH)) : Fd();
  const Fd tree = TRY(copy_tree(cover ? cover.get() : target->get(), no_privileges | MOUNT_ATTR_RDONLY));
  return attach(tree.get(), target->get());
}

/// The kernel will not rename or remove a folder that has a mount on it anywhere in the namespace. So the
/// mount is made in a second view, out of sight, and files can still be renamed into and out of the folder.
Status Root::pin(int folder, const std::string& name) {
  const Fd view = TRY(copy_tree(folder, no_privileges | MOUNT_ATTR_RDONLY));
  TRY(attach(view.get(), TRY(open_folder(next_private_path(pins_folder), true)).get()));
  pinned_ = true;
  const Fd blank = TRY(copy_tree(TRY(open_folder(empty_folder, false)).get(), MOUNT_ATTR_RDONLY));
  return attach(blank.get(), TRY(open_beneath(view.get(), name, O_PATH)).get());
}

std::string Root::next_private_path(std::string_view folder) {
  return fmt::format("{}/{}", folder, ++private_paths_);
}

Status Root::write_new(const File& file) const {
  const Fd parent = TRY(open_folder(parent_path(file.path), true));
  const auto made = open_beneath(parent.get(), file_name(file.path),
                                 O_WRONLY | O_CREAT | (file.seed ? O_EXCL : O_TRUNC), file.mode);
  if (made) return write_all(made->get(), file.content);
  return file.seed && made.error().code == EEXIST
             ? Status()
             : Failure(made.error().within("writing " + printable(file.path)));
}

Status Root::add_file(const File& file) {
  const Mount* holder = mount_showing(spec_->mounts, file.path);
  const bool in_home = holder != nullptr && holder->purpose == Purpose::home;
  if (holder == nullptr && !is_within(file.path, "/etc")) {
    // A rule goes with an inode, and a live run's mediator mounts another file over git's ignore list.
    grants_.push_back(
        {is_within(file.path, "/run/cofferdam") ? parent_path(file.path) : file.path, Access::read});
  }
  if (holder == nullptr || holder->kind == MountKind::empty || (in_home && file.seed)) return write_new(file);

  const File original{next_private_path(private_folder), file.content, file.mode};
  TRY(write_new(original));
  const Fd tree = TRY(copy_tree(TRY(open_target(original.path, false, false)).get(), MOUNT_ATTR_RDONLY));
  const auto target = open_target(file.path, false, in_home);
  if (!target)
    return Failure(
        target.error().within(fmt::format("placing {} in a folder of the host's", printable(file.path))));
  return attach(tree.get(), target->get());
}

Status Root::finish(bool pivot) {
  if (pinned_) TRY(restrict_existing({Action::cover, pins_folder}));
  if (etc_) TRY(add_attributes(etc_.get(), MOUNT_ATTR_RDONLY, 0));
  etc_.reset();
  TRY(add_attributes(root_.get(), MOUNT_ATTR_RDONLY, 0));
  if (fchdir(root_.get()) != 0) return fail_errno("cannot enter the new root");
  if (pivot && (syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)) {
    return fail_errno("cannot pivot to the new root");
  }
  root_.reset();
  return {};
}

}  // namespace cofferdam::sandbox
