#include "sandbox/native/image_root.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/native/mounts.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr int most_image_links = 40;
constexpr int deepest_seed = 256;

Status copy_attributes(const struct stat& status, int folder, const char* name) {
  const timespec times[] = {status.st_atim, status.st_mtim};
  if (fchownat(folder, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) != 0 ||
      (!S_ISLNK(status.st_mode) && fchmodat(folder, name, status.st_mode & ALLPERMS, 0) != 0) ||
      utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_errno("cannot set the owner and mode of {}", printable(name));
  }
  return {};
}

Status copy_seed(int from, int to, int depth) {
  if (depth > deepest_seed) return bad_input("its folders are more than {} deep", deepest_seed);
  for (const FolderEntry& entry : TRY(list_folder(from))) {
    const char* name = entry.name.c_str();
    struct stat status{};
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return fail_errno("{}", printable(name));
    if (S_ISDIR(status.st_mode)) {
      if (mkdirat(to, name, 0700) != 0) return fail_errno("cannot make {}", printable(name));
      const Fd source = TRY(open_beneath(from, name, O_PATH | O_DIRECTORY));
      TRY(copy_seed(source.get(), TRY(open_beneath(to, name, O_PATH | O_DIRECTORY)).get(), depth + 1));
    } else if (S_ISLNK(status.st_mode)) {
      if (symlinkat(TRY(read_link(from, name)).c_str(), to, name) != 0)
        return fail_errno("cannot make {}", printable(name));
    } else if (S_ISREG(status.st_mode)) {
      const Fd source = TRY(open_beneath(from, name, O_RDONLY));
      const Fd copy = TRY(open_beneath(to, name, O_WRONLY | O_CREAT | O_EXCL));
      while (const ssize_t sent = sendfile(copy.get(), source.get(), nullptr, std::size_t{1} << 30)) {
        if (sent < 0) return fail_errno("cannot copy {}", printable(name));
      }
    } else {
      continue;
    }
    TRY(copy_attributes(status, to, name));
  }
  return {};
}

}  // namespace

Result<Fd> mount_image(const ImageRoot& image) {
  const Fd upper = TRY(open_source(image.upper));
  if (image.layers.empty())
    return copy_tree(upper.get(), image.setuid ? unsigned{MOUNT_ATTR_NODEV} : no_privileges);

  const Fd work = TRY(open_source(image.work));
  // The mark of the last mount, which was volatile too.
  TRY(remove_tree(work.get(), "work"));
  // The root folder of an overlay is the upper layer's. With one user there may be no root to give it to.
  if (fchownat(upper.get(), "", 0, 0, AT_EMPTY_PATH) != 0 && errno != EINVAL)
    return fail_errno("cannot give the image's root folder to root");
  std::vector<Fd> layers;
  std::vector<std::string> names;
  for (const std::string& layer : image.layers)
    names.insert(names.begin(), descriptor_path(layers.emplace_back(TRY(open_source(layer))).get()));
  // The older call, since the newer one takes 255 bytes of layers before Linux 6.8.
  const std::string options =
      fmt::format("lowerdir={},upperdir={},workdir={},userxattr,volatile", join(names, ":"),
                  descriptor_path(upper.get()), descriptor_path(work.get()));
  if (mount("overlay", descriptor_path(work.get()).c_str(), "overlay",
            MS_NODEV | (image.setuid ? 0 : MS_NOSUID), options.c_str()) != 0) {
    return fail_errno(
        "cannot lay the image's layers over each other; the state folder must be on a local file "
        "system that is no overlay itself");
  }
  return open_source(image.work);
}

Status seed_volume(int from, int volume) {
  const Fd turn = TRY(open_beneath(volume, "", O_RDONLY | O_DIRECTORY));
  if (flock(turn.get(), LOCK_EX) != 0) return fail_errno("cannot lock the volume");
  if (!TRY(list_folder(volume)).empty()) return {};
  struct stat status{};
  if (fstat(from, &status) != 0) return fail_errno("cannot look at the image's folder");
  TRY(copy_seed(from, volume, 0));
  return copy_attributes(status, volume, ".");
}

Result<std::string> ImagePaths::resolve(const std::string& path, bool follow_last) const {
  const Placed* holder = nullptr;
  for (const Placed& mount : placed_) {
    if (is_within(path, mount.target) && (holder == nullptr || mount.target.size() >= holder->target.size()))
      holder = &mount;
  }
  if (holder != nullptr)
    return normalise_path(join_path(holder->resolved, relative_path(path, holder->target)));

  std::string resolved = "/";
  int links = 0;
  for (std::string rest = path; !rest.empty();) {
    const std::size_t slash = rest.find('/');
    const std::string next = normalise_path(join_path(resolved, rest.substr(0, slash)));
    rest.erase(0, slash == std::string::npos ? slash : slash + 1);
    const auto mount = std::ranges::find(placed_, next, &Placed::resolved);
    if (mount != placed_.end() && !mount->is_scratch)
      return refuse("a symlink of the image leads it into {}", printable(mount->target));
    const auto link = open_beneath(root_, relative_path(next, "/"), O_PATH | O_NOFOLLOW);
    const std::string target =
        link && (follow_last || !rest.empty()) ? read_link(link->get(), "").value_or("") : "";
    if (target.empty()) {
      resolved = next;
      continue;
    }
    if (++links > most_image_links) return bad_input("the image has a loop of symlinks there");
    if (target.starts_with('/')) resolved = "/";
    rest = rest.empty() ? target : target + "/" + rest;
  }
  return resolved;
}

Status ImagePaths::note_mount(const std::string& target, const std::string& resolved, bool is_scratch) {
  if (resolved == "/") return refuse("it would cover the whole image");
  for (const Placed& mount : placed_) {
    if (is_within(mount.resolved, resolved) && mount.target != target)
      return refuse("a symlink of the image leads it over {}", printable(mount.target));
  }
  placed_.push_back({target, resolved, is_scratch});
  return {};
}

bool ImagePaths::is_images(const std::string& resolved) const {
  return std::ranges::none_of(placed_, [&](const Placed& mount) {
    return resolved != mount.resolved && is_within(resolved, mount.resolved);
  });
}

}  // namespace cofferdam::sandbox
