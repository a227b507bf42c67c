#include "sandbox/native/machine.hpp"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "base/worker/landlock.hpp"

namespace cofferdam::sandbox {

Machine Machine::read() {
  const auto setting = [](const char* name) {
    return parse_int(trim(read_file(std::string("/proc/sys/") + name).value_or("")));
  };
  utsname names{};
  uname(&names);
  const std::string mounts = read_file("/proc/self/mountinfo").value_or("");
  return {.kernel = names.release,
          .landlock_abi = cofferdam::landlock_abi(),
          .user_namespaces_off =
              setting("user/max_user_namespaces") == 0 || setting("kernel/unprivileged_userns_clone") == 0,
          .apparmor_restricts = setting("kernel/apparmor_restrict_unprivileged_userns") == 1,
          .under_seccomp = prctl(PR_GET_SECCOMP) == 2,
          .proc_masked = mounts.contains(" /proc/sys ") || mounts.contains(" /proc/kcore ") ||
                         mounts.contains(" /proc/keys ")};
}

std::optional<std::string> explain(const Error& failure, const Machine& machine) {
  const bool denied = failure.code == EPERM || failure.code == EACCES;
  const bool at_creation = failure.message.contains("the namespaces");
  if (at_creation && machine.user_namespaces_off) {
    return "User namespaces are turned off. As root: `sysctl user.max_user_namespaces=15000`, and on Debian "
           "also "
           "`sysctl kernel.unprivileged_userns_clone=1`.";
  }
  if (at_creation && failure.code == ENOSPC) {
    return "Too many namespaces are in use. End other sandboxes, or raise the `user.max_*_namespaces` "
           "sysctls.";
  }
  if (at_creation && denied && machine.under_seccomp) {
    return "A seccomp filter forbids new namespaces, as Docker's default profile does and as another sandbox "
           "would. "
           "In Docker, pass `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`; or "
           "keep the "
           "container as the boundary and check it with `cofferdam probe`.";
  }
  if (failure.message.contains("mounting /proc") && machine.proc_masked) {
    return "Parts of /proc are masked, as in a container, so the kernel refuses a new /proc. In Docker, pass "
           "`--security-opt systempaths=unconfined`; in Kubernetes, set `procMount: Unmasked`.";
  }
  if (denied && machine.apparmor_restricts) {
    return "AppArmor lets this program make a user namespace but not use it, as on Ubuntu 24.04. Install the "
           ".deb, "
           "which brings a profile; or put the program's path in packaging/apparmor/cofferdam, copy that to "
           "/etc/apparmor.d/ and run `apparmor_parser -r /etc/apparmor.d/cofferdam` as root.";
  }
  if (machine.landlock_abi == 0 && (failure.message.contains("Landlock") || failure.code == ENOSYS)) {
    return fmt::format(
        "Cofferdam needs Linux 5.13 or later with Landlock, and this is {} without it. Add `landlock` to "
        "the kernel's `lsm=` boot option, or upgrade the kernel.",
        machine.kernel);
  }
  return std::nullopt;
}

}  // namespace cofferdam::sandbox
