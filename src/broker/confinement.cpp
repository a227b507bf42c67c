#include "broker/confinement.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "broker/tls.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/privileges.hpp"

namespace cofferdam::broker {
namespace {

constexpr auto broker_system_calls = std::to_array<int>({
    SCMP_SYS(recvfrom),     SCMP_SYS(sendto),         SCMP_SYS(epoll_wait),   SCMP_SYS(epoll_pwait),
    SCMP_SYS(epoll_ctl),    SCMP_SYS(accept4),        SCMP_SYS(connect),      SCMP_SYS(shutdown),
    SCMP_SYS(setsockopt),   SCMP_SYS(close),          SCMP_SYS(recvmsg),      SCMP_SYS(sendmsg),
    SCMP_SYS(poll),         SCMP_SYS(ppoll),          SCMP_SYS(read),         SCMP_SYS(write),
    SCMP_SYS(lseek),        SCMP_SYS(fstat),          SCMP_SYS(stat),         SCMP_SYS(lstat),
    SCMP_SYS(newfstatat),   SCMP_SYS(statx),          SCMP_SYS(getdents64),   SCMP_SYS(brk),
    SCMP_SYS(munmap),       SCMP_SYS(mremap),         SCMP_SYS(madvise),      SCMP_SYS(futex),
    SCMP_SYS(getrandom),    SCMP_SYS(getpid),         SCMP_SYS(gettid),       SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
    SCMP_SYS(exit),         SCMP_SYS(exit_group),
});

Status apply_broker_seccomp() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                 seccomp_release);
  bool built = filter != nullptr;
  const auto allow = [&](int call, std::initializer_list<scmp_arg_cmp> conditions) {
    built =
        built && seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call,
                                        static_cast<unsigned>(conditions.size()), conditions.begin()) == 0;
  };
  for (const int call : broker_system_calls) allow(call, {});
#ifdef COFFERDAM_SANITIZED
  // The sanitizers look up the signal stack, and try an address by writing it to a pipe.
  for (const int call : {SCMP_SYS(sigaltstack), SCMP_SYS(pipe), SCMP_SYS(pipe2)}) allow(call, {});
#endif
  allow(SCMP_SYS(openat), {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}});
  allow(SCMP_SYS(fcntl), {{1, SCMP_CMP_LE, F_SETFL, 0}});
  allow(SCMP_SYS(fcntl), {{1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0}});
  for (const int call : {SCMP_SYS(mmap), SCMP_SYS(mprotect)})
    allow(call, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}});
  for (const scmp_datum_t family : {AF_INET, AF_INET6}) {
    allow(SCMP_SYS(socket),
          {{0, SCMP_CMP_EQ, family, 0}, {1, SCMP_CMP_MASKED_EQ, 0xf, SOCK_STREAM}, {2, SCMP_CMP_EQ, 0, 0}});
  }
  if (!built || seccomp_load(filter.get()) != 0) return fail("cannot apply the broker's seccomp filter");
  return {};
}

}  // namespace

Status confine_broker() {
  if (prctl(PR_SET_DUMPABLE, 0) != 0) return fail_errno("cannot shut debuggers out of the broker");
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0)
    return fail_errno("cannot drop the broker's capabilities");
  TRY(sandbox::forbid_new_privileges());
  std::vector<sandbox::Grant> grants;
  for (std::string& path : system_trust_paths()) grants.push_back({std::move(path), sandbox::Access::read});
  TRY(sandbox::apply_landlock(grants, sandbox::landlock_abi()));
  TRY(apply_broker_seccomp());

  if (Fd(open("/", O_RDONLY | O_CLOEXEC))) return fail("Landlock did not take in the broker");
  if (Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0))) return fail("seccomp did not take in the broker");
  return {};
}

}  // namespace cofferdam::broker
