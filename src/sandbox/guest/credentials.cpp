#include "sandbox/guest/credentials.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "sandbox/protocol/users.hpp"

namespace cofferdam::sandbox::guest {
namespace {

constexpr std::uint32_t every_capability = ~0U;

/// Masks the permitted set. The inheritable set is emptied unless `pass_on`, and the ambient one with it.
Status mask_capabilities(std::uint32_t effective, std::uint32_t permitted, bool pass_on) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return fail_errno("cannot read the capabilities");
  for (__user_cap_data_struct& set : sets) {
    set.permitted &= permitted;
    set.effective = set.permitted & effective;
    if (!pass_on) set.inheritable = 0;
  }
  if (syscall(SYS_capset, &header, sets.data()) != 0) return fail_errno("cannot set the capabilities");
  return {};
}

/// A FIFO in its place must not hold us up.
std::string read_user_file(const char* path) {
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  return file ? read_all(file->get(), protocol::max_user_file).value_or("") : "";
}

void hand_over_streams(uid_t user) {
  const auto terminals = status_of("/dev/pts");
  for (int stream = 0; stream < 3; ++stream) {
    struct stat status{};
    struct statfs system{};
    if (fstat(stream, &status) != 0 || fstatfs(stream, &system) != 0) continue;
    // For a command that goes on to become another user. A pipe has no name by which others could reach it.
    if (system.f_type == PIPEFS_MAGIC) fchmod(stream, 0666);
    if (status.st_uid == user) continue;
    if (system.f_type != PIPEFS_MAGIC && !(terminals && status.st_dev == terminals->st_dev)) continue;
    // The command still has the descriptor itself if this fails.
    [[maybe_unused]] const int changed = fchown(stream, user, static_cast<gid_t>(-1));
  }
}

}  // namespace

void set_capabilities_aside() {
  if (getuid() != 0) (void)mask_capabilities(1U << CAP_KILL, every_capability, true);
}

Result<std::string> become_user(const std::string& name) {
  TRY(mask_capabilities(every_capability, every_capability, false));
  const protocol::User user =
      TRY(protocol::find_user(name, read_user_file("/etc/passwd"), read_user_file("/etc/group")));
  hand_over_streams(user.id);
  // With one user the kernel allows no list of groups.
  if (setgroups(user.groups.size(), user.groups.data()) != 0 && errno != EPERM)
    return fail_errno("cannot take the groups of `{}`", printable(name, 80));
  if (setresgid(user.group, user.group, user.group) != 0 || setresuid(user.id, user.id, user.id) != 0) {
    if (errno != EINVAL) return fail_errno("cannot become `{}`", printable(name, 80));
    return fail("cannot become `{}`: the sandbox has no id {}:{}, for want of subordinate ids",
                printable(name, 80), user.id, user.group);
  }
  if (user.id != 0) TRY(mask_capabilities(0, 0, false));
  return user.home;
}

Status become_root() {
  TRY(mask_capabilities(every_capability, every_capability, false));
  // With one user there may be no root.
  if (setresuid(0, 0, 0) != 0 && errno != EINVAL) return fail_errno("cannot become root");
  return {};
}

}  // namespace cofferdam::sandbox::guest
