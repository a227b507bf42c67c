#include "workspace/live/lookup.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {
namespace {

constexpr int most_links_followed = 40;

Fd open_folder_inside(int root, const std::string& path, std::uint64_t rules) {
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | rules};
  Fd folder;
  // A rename anywhere on the machine can make the kernel give up on "..".
  for (int tries = 0; tries < 100 && !folder && (tries == 0 || errno == EAGAIN); ++tries)
    folder.reset(static_cast<int>(::syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
  return folder;
}

/// To us, "self" would not be the caller.
CallersPath without_self(CallersPath path) {
  for (const std::string_view prefix : {"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"}) {
    if (!path.text.starts_with(prefix)) continue;
    const std::size_t end = std::min(path.text.find('/', prefix.size()), path.text.size());
    const auto number = parse_int(path.text.substr(prefix.size(), end - prefix.size()));
    if (number && (path.follows || end < path.text.size()))
      return {static_cast<int>(*number), end < path.text.size() ? "." + path.text.substr(end) : "",
              path.follows};
  }
  if (path.text.starts_with("/proc/self/cwd/")) return {AT_FDCWD, "." + path.text.substr(14), path.follows};
  return path;
}

/// `inode` is what the path must be, if it is not 0.
std::optional<Found> look_up_absolute(int root, std::string path, bool follows, ino_t inode) {
  bool wants_folder = false;
  for (int links = 0; links < most_links_followed; ++links) {
    for (; path.size() > 1 && path.ends_with('/'); path.pop_back()) wants_folder = true;
    const std::string name = path.substr(path.rfind('/') + 1);
    const bool is_named = name != "." && name != ".." && !name.empty();
    std::string above = is_named ? path.substr(0, path.size() - name.size()) : path;
    Fd folder = open_folder_inside(root, above, RESOLVE_NO_SYMLINKS);
    if (!folder && errno == ENOENT)
      return Found{.path = normalise_path(path), .is_named = is_named, .lacks_folder = true};
    if (!folder && errno == ELOOP) {
      folder = open_folder_inside(root, above, RESOLVE_NO_MAGICLINKS);
      above = read_link(AT_FDCWD, descriptor_path(folder.get())).value_or("");
    }
    struct stat holder{};
    if (!folder || !above.starts_with('/') || ::fstat(folder.get(), &holder) != 0) return std::nullopt;
    above = normalise_path(above);
    if (!is_named) return Found{above, false};
    struct statx seen{};
    const bool is_there =
        ::statx(folder.get(), name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO, &seen) == 0;
    if ((!is_there && errno != ENOENT) || (inode != 0 && seen.stx_ino != inode)) return std::nullopt;
    const std::string target =
        follows && S_ISLNK(seen.stx_mode) ? read_link(folder.get(), name).value_or("") : "";
    if (!target.empty() && target != stand_in_target) {
      path = join_path(above, target);
      continue;
    }
    if (wants_folder && is_there && !S_ISDIR(seen.stx_mode)) return std::nullopt;
    return Found{join_path(above, name), true,
                 !S_ISDIR(seen.stx_mode) && (seen.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0, holder.st_dev,
                 S_ISDIR(seen.stx_mode)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Found> look_up(int root, pid_t caller, const CallersPath& given) {
  const CallersPath path = without_self(given);
  if (path.text.starts_with('/')) return look_up_absolute(root, path.text, path.follows, 0);
  const std::string handle = path.folder == AT_FDCWD ? fmt::format("/proc/{}/cwd", caller)
                                                     : fmt::format("/proc/{}/fd/{}", caller, path.folder);
  const std::string start = read_link(AT_FDCWD, handle).value_or("");
  if (!start.starts_with('/')) return std::nullopt;
  if (!path.text.empty()) return look_up_absolute(root, start + "/" + path.text, path.follows, 0);
  struct stat open{};
  return ::stat(handle.c_str(), &open) == 0 ? look_up_absolute(root, start, false, open.st_ino)
                                            : std::nullopt;
}

}  // namespace cofferdam::workspace
