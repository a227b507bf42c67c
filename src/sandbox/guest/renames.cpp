#include "sandbox/guest/renames.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::sandbox::guest {
namespace {

#include "seccomp_filters.inc"

constexpr unsigned wait_killable_once_received = 1U << 5;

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
  char buffer[PATH_MAX];
  iovec ours{buffer, sizeof buffer};
  iovec theirs{reinterpret_cast<void*>(address), sizeof buffer};  // NOLINT(performance-no-int-to-ptr)
  const ssize_t got = process_vm_readv(caller, &ours, 1, &theirs, 1, 0);
  if (got <= 0 || buffer[0] == '\0' || std::memchr(buffer, '\0', static_cast<std::size_t>(got)) == nullptr)
    return "";
  std::string path = join_path(folder == AT_FDCWD ? fmt::format("/proc/{}/cwd", caller)
                                                  : fmt::format("/proc/{}/fd/{}", caller, folder),
                               buffer);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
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

void send_answer(int listener, std::uint64_t id, bool done) {
  seccomp_notif_resp answer{.id = id,
                            .flags = done ? 0U : static_cast<unsigned>(SECCOMP_USER_NOTIF_FLAG_CONTINUE)};
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

}  // namespace

Result<Fd> report_renames() {
  const sock_fprog program{static_cast<unsigned short>(std::size(rename_filter)),
                           const_cast<sock_filter*>(rename_filter)};
  const auto listen = [&](unsigned flags) {
    return static_cast<int>(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &program));
  };
  // Since Linux 5.19, a signal no longer interrupts a rename that we have begun to look at.
  Fd listener(listen(wait_killable_once_received));
  if (!listener) listener.reset(listen(0));
  if (!listener) return fail_errno("cannot watch renames");
  return listener;
}

void answer_rename(int listener) {
  seccomp_notif notification{};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) != 0) return;
  const auto caller = static_cast<pid_t>(notification.pid);
  const RenameArguments call = rename_arguments(notification.data);
  const std::string from = callers_path(caller, call.from_folder, call.from);
  const std::string to = is_overlay_folder(from) ? callers_path(caller, call.to_folder, call.to) : "";
  const pid_t child = is_overlay_folder(parent_path(to) + "/.") && !to.empty() ? fork() : -1;
  if (child < 0) send_answer(listener, notification.id, false);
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
  send_answer(listener, notification.id, done);
  _exit(0);
}

}  // namespace cofferdam::sandbox::guest
