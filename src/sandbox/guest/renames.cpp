#include "sandbox/guest/renames.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::sandbox::guest {
namespace {

struct RenameArguments {
  int from_folder;
  std::uint64_t from;
  int to_folder;
  std::uint64_t to;
  unsigned flags;
};

RenameArguments rename_arguments(const seccomp_data& call) {
#ifdef SYS_rename
  if (call.nr == SYS_rename) return {AT_FDCWD, call.args[0], AT_FDCWD, call.args[1], 0};
#endif
  return {static_cast<int>(call.args[0]), call.args[1], static_cast<int>(call.args[2]), call.args[3],
          call.nr == SYS_renameat2 ? static_cast<unsigned>(call.args[4]) : 0};
}

/// A path that means to us what the caller's argument means to it; empty if it cannot be read.
std::string callers_path(pid_t caller, int folder, std::uint64_t address) {
  const std::string text = protocol::read_callers_text(caller, address).value_or("");
  if (text.empty()) return "";
  std::string path = join_path(folder == AT_FDCWD ? fmt::format("/proc/{}/cwd", caller)
                                                  : fmt::format("/proc/{}/fd/{}", caller, folder),
                               text);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

/// The file that the call makes a hard link to, if it is such a call.
std::optional<std::string> linked_path(pid_t caller, const seccomp_data& call) {
#ifdef SYS_link
  if (call.nr == SYS_link) return callers_path(caller, AT_FDCWD, call.args[0]);
#endif
  if (call.nr == SYS_linkat) return callers_path(caller, static_cast<int>(call.args[0]), call.args[1]);
  return std::nullopt;
}

bool is_overlay_folder(const std::string& path) {
  const auto status = status_of(path);
  struct statfs system{};
  return status && S_ISDIR(status->st_mode) && statfs(path.c_str(), &system) == 0 &&
         system.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool move_by_parts(const std::string& from, const std::string& to);

bool move_entry(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0 ||
         (errno == EXDEV && is_overlay_folder(from) && move_by_parts(from, to));
}

bool move_entries(const std::string& from, const std::string& to) {
  const auto entries = list_folder(from);
  if (!entries) return false;
  for (const FolderEntry& entry : *entries) {
    if (!move_entry(from + "/" + entry.name, to + "/" + entry.name)) return false;
  }
  return true;
}

/// Makes a new folder and moves the old one's entries into it. On failure they are moved back.
bool move_by_parts(const std::string& from, const std::string& to) {
  const auto before = status_of(from);
  if (!before || mkdir(to.c_str(), 0700) != 0) return false;
  chmod(from.c_str(), before->st_mode | S_IRWXU);
  const bool moved = move_entries(from, to) && rmdir(from.c_str()) == 0;
  if (!moved && move_entries(to, from)) rmdir(to.c_str());
  const std::string& kept = moved ? to : from;
  const timespec times[] = {before->st_atim, before->st_mtim};
  chmod(kept.c_str(), before->st_mode & 07777);
  utimensat(AT_FDCWD, kept.c_str(), times, 0);
  return moved;
}

/// Leaves the folder as it looks, but wholly in the overlay's upper layer, where it can be renamed.
void copy_folder_up(const std::string& path) {
  const auto real = real_path(path);
  if (!real || !is_overlay_folder(path)) return;
  const std::string aside = parent_path(*real) + fmt::format("/.moving-{}-{}", getpid(), to_millis(now()));
  if (move_by_parts(*real, aside)) (void)std::rename(aside.c_str(), real->c_str());
}

}  // namespace

void answer_rename(int listener, const seccomp_notif& notification) {
  const auto caller = static_cast<pid_t>(notification.pid);
  // A link copies a file up, and `git clone` stops when it then finds another inode. It copies if it cannot
  // link.
  if (const auto linked = linked_path(caller, notification.data)) {
    const std::string& source = *linked;
    const bool is_object = source.contains("/objects/") && !file_name(source).starts_with("tmp_") &&
                           is_overlay_folder(parent_path(source));
    return is_object ? protocol::answer_call(listener, notification.id, EXDEV)
                     : protocol::pass_call(listener, notification.id);
  }
  const RenameArguments call = rename_arguments(notification.data);
  const std::string from = callers_path(caller, call.from_folder, call.from);
  const std::string to = is_overlay_folder(from) ? callers_path(caller, call.to_folder, call.to) : "";
  const pid_t child = is_overlay_folder(parent_path(to) + "/.") && !to.empty() ? fork() : -1;
  if (child < 0) protocol::pass_call(listener, notification.id);
  if (child != 0) return;

  // The parents are held open, because the caller's own working directory may be among what moves.
  const Fd from_parent(open(parent_path(from).c_str(), O_PATH));
  const Fd to_parent(open(parent_path(to).c_str(), O_PATH));
  const auto attempt = [&] {
    return renameat2(from_parent.get(), file_name(from).c_str(), to_parent.get(), file_name(to).c_str(),
                     call.flags) == 0;
  };
  bool done = attempt();
  if (!done && errno == EXDEV) {
    copy_folder_up(from);
    if ((call.flags & RENAME_EXCHANGE) != 0) copy_folder_up(to);
    done = attempt();
  }
  done ? protocol::answer_call(listener, notification.id, 0) : protocol::pass_call(listener, notification.id);
  _exit(0);
}

}  // namespace cofferdam::sandbox::guest
