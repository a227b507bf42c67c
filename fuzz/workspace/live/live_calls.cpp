// The input is a system call: its number, its flags, and two paths. Where the mediator says that a path leads
// is where the kernel goes, and lies beneath the root.

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text/path.hpp"
#include "support/fuzzing.hpp"
#include "workspace/live/call.hpp"
#include "workspace/live/lookup.hpp"

namespace cofferdam::fuzz {
namespace {

/// A mount of its own, as a sandbox's root is.
Fd root_with_links(const std::string& folder) {
  must(make_folders(folder + "/d/e"));
  must(write_file(folder + "/d/f", ""));
  for (const auto& [name, target] : {std::pair("up", "../.."),
                                     {"d/abs", "/d/e"},
                                     {"d/rel", "f"},
                                     {"loop", "loop"},
                                     {"gone", "d/new"},
                                     {"deep", "d/e/"}})
    require(symlink(target, join_path(folder, name).c_str()) == 0, "a link is made");
  Fd root(static_cast<int>(syscall(SYS_open_tree, AT_FDCWD, folder.c_str(), OPEN_TREE_CLONE)));
  require(static_cast<bool>(root), "this target runs under scripts/sealed");
  return root;
}

/// 0 if there is none.
ino_t inode_in_root(int root, const std::string& path, bool follows, std::uint64_t rules) {
  open_how how{.flags = follows ? std::uint64_t{O_PATH} : O_PATH | O_NOFOLLOW,
               .resolve = RESOLVE_IN_ROOT | rules};
  Fd file;
  do {
    file.reset(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
  } while (!file && errno == EAGAIN);
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

void compare_with_kernel(int root, const workspace::CallersPath& path) {
  const std::optional<workspace::Found> found = workspace::look_up(root, getpid(), path);
  if (!found) return;
  require(found->path.starts_with('/') && found->path == normalise_path(found->path),
          "a path is absolute and normal");
  const bool is_plain = (path.text.starts_with('/') || path.folder == root) && !path.text.empty() &&
                        !path.text.starts_with("/proc/") && !path.text.starts_with("/dev/");
  if (!is_plain || found->lacks_folder) return;
  require(inode_in_root(root, found->path, false, RESOLVE_NO_SYMLINKS) ==
              inode_in_root(root, path.text, path.follows, 0),
          "a path leads where the kernel would go");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const TempFolder scratch = scratch_folder();
  static const Fd root = root_with_links(scratch.path());
  std::string_view text = as_text(data, size);
  seccomp_notif notice{.pid = static_cast<std::uint32_t>(getpid())};
  notice.data.nr = static_cast<int>(parse_int(take_line(text)).value_or(0));
  // A letter for each argument: one of the paths, the root's descriptor, or the flags.
  const std::string_view kinds = take_line(text);
  const auto flags = static_cast<std::uint32_t>(parse_int(take_line(text)).value_or(0));
  const std::string first(take_line(text));
  const std::string second(text);
  for (std::size_t at = 0; at < std::min<std::size_t>(kinds.size(), 6); ++at) {
    notice.data.args[at] = kinds[at] == 'p'   ? reinterpret_cast<std::uintptr_t>(first.c_str())
                           : kinds[at] == 'q' ? reinterpret_cast<std::uintptr_t>(second.c_str())
                           : kinds[at] == 'd' ? root.get()
                                              : flags;
  }
  const std::optional<workspace::Call> call = workspace::Call::read(notice);
  if (!call) return 0;
  compare_with_kernel(root.get(), call->path);
  compare_with_kernel(root.get(), call->second);
  return 0;
}

}  // namespace cofferdam::fuzz
