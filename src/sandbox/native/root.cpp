#include "sandbox/native/root.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/native/mounts.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr const char* empty_folder = "/run/.cofferdam/empty";
constexpr const char* pins_folder = "/run/.cofferdam/pins";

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
  root.root_ =
      TRY(spec.image ? mount_image(*spec.image) : new_file_system("tmpfs", {{"mode", "755"}}, no_privileges));
  // Laid over "/", where it hides nothing: our own root stays the host's until the pivot.
  TRY(attach(root.root_.get(), TRY(open_file("/", O_PATH)).get()));
  if (spec.image) {
    root.image_.emplace(root.root_.get());
    root.grants_ = {{"/", Access::write}};
  } else {
    TRY(root.fill_private_folder());
    TRY(root.lay_etc());
    root.grants_ = {{"/", Access::list}, {"/etc", Access::read}};
  }
  for (const Step& step : plan_mounts(spec, as_root)) {
    if (auto taken = root.take(step); !taken)
      return Failure(taken.error().within("mounting " + printable(step.target)));
  }
  for (const File& file : spec.files) TRY(root.add_file(file));
  return root;
}

Status Root::fill_private_folder() {
  TRY(open_folder(TRY(place(empty_folder)), true));
  return write_new({landlock_test_file, "", 0444});
}

Result<std::string> Root::place(const std::string& path, bool follow_last) const {
  return image_ ? image_->resolve(path, follow_last) : path;
}

/// What is made in the home of an image's user is that user's.
Status Root::note_made(int parent, const std::string& path) {
  if (!image_ || !image_->is_images(path)) return {};
  made_.push_back(path);
  return give_to_user(parent, file_name(path), path);
}

Status Root::give_to_user(int folder, const std::string& name, const std::string& path) const {
  if (!image_ || home_inside(*spec_) == "/" || !is_within(path, home_inside(*spec_))) return {};
  const ImageRoot& image = *spec_->image;
  if (fchownat(folder, name.c_str(), image.user_id, image.group_id, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0)
    return fail_errno("cannot give {} to the image's user", printable(path));
  return {};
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

Result<Fd> Root::open_folder(const std::string& path, bool may_create) {
  auto folder = open_beneath(root_.get(), relative_path(path, "/"), O_PATH | O_DIRECTORY);
  if (folder || folder.error().code != ENOENT || !may_create) return folder;
  return open_target(path, true, true);
}

Result<Fd> Root::open_target(const std::string& path, bool is_folder, bool may_create) {
  const Fd parent = TRY(open_folder(parent_path(path), may_create));
  const std::string name = file_name(path);
  if (may_create) {
    const int made = is_folder ? mkdirat(parent.get(), name.c_str(), 0755)
                               : mknodat(parent.get(), name.c_str(), S_IFREG | 0644, 0);
    if (made != 0 && errno != EEXIST) return fail_errno("cannot make {}", printable(path));
    if (made == 0) TRY(note_made(parent.get(), path));
  }
  // An image's /etc/resolv.conf is often a symlink that leads nowhere.
  const bool covers_link = image_ && !is_folder && image_->is_images(path);
  auto target = open_beneath(parent.get(), name, O_PATH | (covers_link ? O_NOFOLLOW : 0));
  if (!target && target.error().code == ELOOP) return refuse("it is a symlink inside; remove that link");
  return target;
}

Result<Fd> Root::new_mount(const Step& step) const {
  const unsigned read_only = step.writable ? 0 : MOUNT_ATTR_RDONLY;
  switch (step.action) {
    case Action::bind:
      if (step.tree >= 0) return duplicate(step.tree);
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
    case Action::frame:
      return new_file_system("tmpfs", {{"mode", "755"}, {"size", "64m"}}, no_privileges);
    default: {
      MountOptions options = {{"mode", step.target == spec_->home ? "700" : "1777"}};
      const std::uint64_t size =
          std::min({spec_->limits.memory.value_or(UINT64_MAX), spec_->limits.disk.value_or(UINT64_MAX),
                    step.size == 0 ? UINT64_MAX : step.size});
      if (size != UINT64_MAX) options.emplace_back("size", std::to_string(size));
      return new_file_system("tmpfs", options, no_privileges);
    }
  }
}

Status Root::take(const Step& step) {
  if (step.action == Action::cover || step.action == Action::guard || step.action == Action::pin)
    return restrict_existing(step);
  if (step.action == Action::link) {
    const Fd parent = TRY(open_folder(TRY(place(parent_path(step.target))), true));
    const std::string name = file_name(step.target);
    // A kept home may hold the link of an earlier run.
    if (read_link(parent.get(), name)) unlinkat(parent.get(), name.c_str(), 0);
    if (symlinkat(step.source.c_str(), parent.get(), name.c_str()) != 0 && errno != EEXIST)
      return fail_errno("cannot make the link");
    return {};
  }
  Fd tree = TRY(new_mount(step));
  const bool is_folder = is_folder_descriptor(tree.get());
  const std::string path = TRY(place(step.target, is_folder));
  if (image_) TRY(image_->note_mount(step.target, path, step.action == Action::tmpfs));
  if (step.is_volume) {
    if (const auto shown = open_folder(path, false)) TRY(seed_volume(shown->get(), tree.get()));
  }
  const Fd target = TRY(open_target(path, is_folder, step.may_create));
  // The mount refuses writes. Landlock need not, and would refuse /dev/stdout where that is a file here.
  const Mount* shown = mount_showing(spec_->mounts, step.target);
  const bool is_mediated = shown != nullptr && shown->kind == MountKind::mediated;
  const bool is_device = step.action == Action::device || step.action == Action::terminals;
  if (step.writable || !is_within(step.target, "/etc")) {
    grants_.push_back({path, is_device                      ? Access::device
                             : step.writable || is_mediated ? Access::write
                                                            : Access::read});
  }
  TRY(attach(tree.get(), target.get()));
  if (step.action != Action::frame) return {};
  frames_.push_back(std::move(tree));
  return step.target == private_folder ? fill_private_folder() : Status();
}

Status Root::restrict_existing(const Step& step) {
  const std::string path = TRY(place(step.target, false));
  const auto target = open_beneath(root_.get(), relative_path(path, "/"), O_PATH | O_NOFOLLOW);
  if (!target) {
    // What init cannot find, the command cannot find either.
    const bool absent = target.error().code == ENOENT || target.error().code == ENOTDIR;
    return absent ? Status() : Failure(target.error());
  }
  if (step.action == Action::pin)
    return pin(TRY(open_folder(parent_path(path), false)).get(), file_name(path));
  const char* blank = is_folder_descriptor(target->get()) ? empty_folder : landlock_test_file;
  const Fd cover = step.action == Action::cover ? TRY(open_target(TRY(place(blank)), false, false)) : Fd();
  const Fd tree = TRY(copy_tree(cover ? cover.get() : target->get(), no_privileges | MOUNT_ATTR_RDONLY));
  return attach(tree.get(), target->get());
}

/// The kernel will not rename or remove a folder that has a mount on it anywhere in the namespace. So the
/// mount is made in a second view, out of sight, and files can still be renamed into and out of the folder.
Status Root::pin(int folder, const std::string& name) {
  const Fd view = TRY(copy_tree(folder, no_privileges | MOUNT_ATTR_RDONLY));
  TRY(attach(view.get(), TRY(open_folder(TRY(place(next_private_path(pins_folder))), true)).get()));
  pinned_ = true;
  const Fd blank = TRY(copy_tree(TRY(open_folder(TRY(place(empty_folder)), false)).get(), MOUNT_ATTR_RDONLY));
  return attach(blank.get(), TRY(open_beneath(view.get(), name, O_PATH)).get());
}

std::string Root::next_private_path(std::string_view folder) {
  return fmt::format("{}/{}", folder, ++private_paths_);
}

Status Root::write_new(const File& file) {
  const Fd parent = TRY(open_folder(TRY(place(parent_path(file.path))), true));
  const auto made = open_beneath(parent.get(), file_name(file.path),
                                 O_WRONLY | O_CREAT | (file.seed ? O_EXCL : O_TRUNC), file.mode);
  if (made) TRY(give_to_user(made->get(), "", file.path));
  if (made) return write_all(made->get(), file.content);
  return file.seed && made.error().code == EEXIST
             ? Status()
             : Failure(made.error().within("writing " + printable(file.path)));
}

Status Root::link_in_image(const std::string& path, const std::string& target) {
  const std::string resolved = TRY(place(path, false));
  const Fd folder = TRY(open_folder(parent_path(resolved), true));
  const std::string name = file_name(resolved);
  // A run that was killed leaves its link, and the image's own file is aside already.
  if (is_within(read_link(folder.get(), name).value_or(""), private_folder)) {
    unlinkat(folder.get(), name.c_str(), 0);
  } else {
    renameat(folder.get(), name.c_str(), folder.get(), (name + std::string(set_aside_suffix)).c_str());
  }
  if (symlinkat(target.c_str(), folder.get(), name.c_str()) != 0)
    return fail_errno("cannot place {}", printable(path));
  made_.push_back(resolved);
  return {};
}

/// A file is mounted, so that it does not stay in a root that is kept. Commands may write it.
Status Root::add_file_to_image(File file) {
  file.path = path_inside(*spec_, file.path);
  const bool is_ours = is_within(file.path, private_folder) || is_within(file.path, "/sys");
  if (is_ours || file.seed) return write_new(file);
  const File original{next_private_path(private_folder), file.content, file.mode};
  TRY(write_new(original));
  if (file.replaceable) return link_in_image(file.path, original.path);
  const Fd content = TRY(open_target(TRY(place(original.path)), false, false));
  TRY(give_to_user(content.get(), "", file.path));
  const auto target = open_target(TRY(place(file.path, false)), false, true);
  if (!target) return Failure(target.error().within("placing " + printable(file.path)));
  return attach(TRY(copy_tree(content.get(), 0)).get(), target->get());
}

Status Root::add_file(const File& file) {
  const Mount* holder = mount_showing(spec_->mounts, file.path);
  if (image_ && holder == nullptr) return add_file_to_image(file);
  const bool in_home = holder != nullptr && holder->purpose == Purpose::home;
  if (holder == nullptr && !is_within(file.path, "/etc")) {
    // A rule goes with an inode, and a live run's mediator mounts another file over git's ignore list.
    grants_.push_back(
        {is_within(file.path, "/run/cofferdam") ? parent_path(file.path) : file.path, Access::read});
  }
  if (holder == nullptr || holder->kind == MountKind::empty || (in_home && file.seed)) return write_new(file);

  const File original{next_private_path(private_folder), file.content, file.mode};
  TRY(write_new(original));
  const Fd tree =
      TRY(copy_tree(TRY(open_target(TRY(place(original.path)), false, false)).get(), MOUNT_ATTR_RDONLY));
  const auto target = open_target(TRY(place(file.path, false)), false, in_home);
  if (!target)
    return Failure(
        target.error().within(fmt::format("placing {} in a folder of the host's", printable(file.path))));
  return attach(tree.get(), target->get());
}

Status Root::finish_image() {
  const ImageRoot& image = *spec_->image;
  if (image.alias) {
    const Fd shown = TRY(open_folder(TRY(place(image.alias->target)), false));
    const std::string path = TRY(place(image.alias->path));
    // The gate and the mediator go by the path as it was given.
    if (path != image.alias->path)
      return refuse("{} is a symlink in the image; name {} instead", printable(image.alias->path),
                    printable(path));
    if (!image_->is_images(path)) return refuse("{} lies in another mount", printable(path));
    TRY(image_->note_mount(image.alias->path, path, false));
    // What a live workspace mounts later shows at both paths.
    mount_attr sharing{.propagation = MS_SHARED};
    if (mount_setattr(shown.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &sharing, sizeof sharing) != 0)
      return fail_errno("cannot share the workspace's mounts");
    TRY(attach(TRY(copy_tree(shown.get(), 0)).get(), TRY(open_folder(path, true)).get()));
  }
  // As in Docker, the folder in which commands start is made, and stays.
  const std::size_t mount_points = made_.size();
  const std::string start = TRY(place(spec_->directory));
  if (image_->is_images(start)) TRY(open_folder(start, true));
  made_.resize(mount_points);
  for (const Fd& frame : std::exchange(frames_, {})) TRY(add_attributes(frame.get(), MOUNT_ATTR_RDONLY, 0));
  return {};
}

Status Root::finish(bool pivot) {
  if (pinned_) TRY(restrict_existing({Action::cover, pins_folder}));
  if (image_) {
    if (const Status finished = finish_image(); !finished)
      return Failure(finished.error().within("preparing the folder in which commands start"));
  }
  if (etc_) TRY(add_attributes(etc_.get(), MOUNT_ATTR_RDONLY, 0));
  etc_.reset();
  if (!image_ || spec_->image->read_only) TRY(add_attributes(root_.get(), MOUNT_ATTR_RDONLY, 0));
  if (fchdir(root_.get()) != 0) return fail_errno("cannot enter the new root");
  if (pivot && (syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)) {
    return fail_errno("cannot pivot to the new root");
  }
  root_.reset();
  return {};
}

}  // namespace cofferdam::sandbox
