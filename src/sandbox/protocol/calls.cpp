#include "sandbox/protocol/calls.hpp"

#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <climits>
#include <span>
#include "base/os/files.hpp"

namespace cofferdam::sandbox::protocol {
namespace {

#include "seccomp_filters.inc"

/// Since Linux 5.19. Without it, a signal can interrupt a call that has been carried out already.
constexpr unsigned wait_killable_once_received = 1U << 5;

int new_listener(unsigned flags, const sock_fprog* program) {
  return static_cast<int>(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, program));
}

ssize_t copy_from_caller(pid_t caller, std::uint64_t address, void* into, std::size_t size) {
  const iovec ours{into, size};
  const iovec theirs{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  return process_vm_readv(caller, &ours, 1, &theirs, 1, 0);
}

}  // namespace

Result<Fd> report_calls(Reported calls) {
  const auto filter = calls == Reported::writes ? std::span<const sock_filter>(write_filter)
                                                : std::span<const sock_filter>(rename_filter);
  const sock_fprog program{static_cast<unsigned short>(filter.size()),
                           const_cast<sock_filter*>(filter.data())};
  Fd listener(new_listener(wait_killable_once_received, &program));
  if (!listener && calls == Reported::renames) listener.reset(new_listener(0, &program));
  if (!listener) return fail_errno("the kernel gives no seccomp listener");
  return listener;
}

Status check_reporting(Reported calls) {
  if (calls == Reported::writes && new_listener(wait_killable_once_received, nullptr) < 0 && errno == EINVAL)
    return refuse("that needs Linux 5.19 or later");
  if (read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("").starts_with('3'))
    return refuse("kernel.yama.ptrace_scope is 3, so no call's arguments can be read");
  // Only a filter that we are under already can be in the way.
  if (prctl(PR_GET_SECCOMP) == 0) return {};
  const pid_t child = fork();
  if (child == 0) _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && report_calls(calls) ? 0 : errno);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return fail_errno("cannot try a seccomp listener");
  if (status == 0) return {};
  errno = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
  if (errno == EBUSY) return refuse("another program holds the one seccomp listener, as on WSL2");
  return fail_errno("the kernel gives no seccomp listener");
}

bool read_callers_bytes(pid_t caller, std::uint64_t address, void* into, std::size_t size) {
  return copy_from_caller(caller, address, into, size) == static_cast<ssize_t>(size);
}

std::optional<std::string> read_callers_text(pid_t caller, std::uint64_t address) {
  char buffer[PATH_MAX];
  // Most are short, and each page that is touched costs.
  for (const std::size_t size : {std::size_t{256}, sizeof buffer}) {
    const std::string_view text(buffer,
                                std::max<ssize_t>(copy_from_caller(caller, address, buffer, size), 0));
    if (const std::size_t end = text.find('\0'); end != std::string_view::npos)
      return std::string(text.substr(0, end));
  }
  return std::nullopt;
}

void answer_call(int listener, std::uint64_t id, int error) {
  seccomp_notif_resp answer{.id = id, .error = -error};
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void pass_call(int listener, std::uint64_t id) {
  seccomp_notif_resp answer{.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

}  // namespace cofferdam::sandbox::protocol
