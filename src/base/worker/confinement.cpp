#include "base/worker/confinement.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <span>

#include "base/os/fd.hpp"
#include "base/worker/landlock.hpp"

namespace cofferdam {
namespace {

#include "worker_filters.inc"

Status allow_only(Calls calls) {
  constexpr std::array<std::span<const sock_filter>, 7> filters = {
      working_filter,   reading_filter, writing_filter, dialling_filter,
      brokering_filter, waiting_filter, owning_filter};
  const std::span<const sock_filter> filter = filters.at(static_cast<std::size_t>(calls));
  const sock_fprog program{static_cast<unsigned short>(filter.size()),
                           const_cast<sock_filter*>(filter.data())};
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0)
    return fail_errno("cannot apply seccomp");
  return {};
}

}  // namespace

Status confine(Calls calls, int ruleset) {
  if (prctl(PR_SET_DUMPABLE, 0) != 0) return fail_errno("cannot shut debuggers out");
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> kept{};
  if (calls == Calls::owning) {
    for (const int capability : {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_SETFCAP})
      kept[0].effective = kept[0].permitted |= 1U << capability;
  }
  if (syscall(SYS_capset, &header, kept.data()) != 0) return fail_errno("cannot drop the capabilities");
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("cannot set no_new_privs");
  if (calls == Calls::any) return {};
  if (calls != Calls::working || ruleset >= 0) TRY(enforce_landlock(ruleset));
  TRY(allow_only(calls));

  if (calls != Calls::owning && Fd(open("/", O_RDONLY | O_CLOEXEC)))
    return fail("the root folder can still be read");
  if (Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0))) return fail("seccomp did not take");
  return {};
}

}  // namespace cofferdam
