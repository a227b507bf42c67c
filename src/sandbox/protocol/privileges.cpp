#include "sandbox/protocol/privileges.hpp"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

namespace cofferdam::sandbox {
namespace {

#include "seccomp_filters.inc"

int load_filter(std::span<const sock_filter> filter) {
  const sock_fprog program{static_cast<unsigned short>(filter.size()),
                           const_cast<sock_filter*>(filter.data())};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

}  // namespace

Status drop_capabilities(std::uint64_t kept) {
  const auto is_kept = [&](int capability) { return capability < 32 && ((kept >> capability) & 1U) != 0; };
  int capability = 0;
  while (is_kept(capability) || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) ++capability;
  if (errno != EINVAL) return fail_errno("cannot drop capability {}", capability);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto mask = static_cast<std::uint32_t>(kept);
  __user_cap_data_struct sets[2] = {{mask, mask, mask}, {}};
  if (syscall(SYS_capset, &header, sets) != 0) return fail_errno("cannot drop the capabilities");
  for (capability = 0; capability < 32; ++capability) {
    if (is_kept(capability) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) != 0 &&
        errno != EINVAL)  // gVisor has no such set.

      return fail_errno("cannot pass on capability {}", capability);
  }
  return {};
}

Status forbid_new_privileges() {
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("cannot set no_new_privs");
  return {};
}

Status apply_seccomp() {
  if (load_filter(call_filter) != 0 || load_filter(argument_filter) != 0)
    return fail_errno("cannot apply seccomp");
  return {};
}

Status fix_affinity() {
  if (load_filter(affinity_filter) != 0) return fail_errno("cannot fix the processors");
  return {};
}

Status skip_empty_writes() {
  if (load_filter(empty_write_filter) != 0) return fail_errno("cannot apply seccomp");
  return {};
}

}  // namespace cofferdam::sandbox
