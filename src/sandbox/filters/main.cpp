// Compiles the sandbox's seccomp filters with libseccomp, and prints them as C++. The build runs this,
// because compiling them takes longer than all the rest of a launch.

#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>

#include <fcntl.h>
#include "base/filters/filter.hpp"

namespace {

using cofferdam::filters::Filter;
using cofferdam::filters::int_argument_is;

// A name that this architecture lacks is skipped. A call that is on neither list answers ENOSYS, so that
// libraries fall back as they do on an older kernel; clone3 is one, since a filter cannot read its flags.
constexpr const char* allowed_calls = R"(
  read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee
  copy_file_range open openat openat2 creat close close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2
  stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents
  getdents64 getcwd chdir fchdir chroot mkdir mkdirat rmdir mknod mknodat link linkat symlink symlinkat unlink unlinkat
  rename renameat renameat2 chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask truncate ftruncate
  fallocate fadvise64 readahead fsync fdatasync sync syncfs sync_file_range utime utimes futimesat utimensat
  getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr removexattr
  lremovexattr fremovexattr
  select pselect6 poll ppoll epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd
  eventfd2 signalfd signalfd4 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup io_destroy
  io_submit io_cancel io_getevents io_pgetevents
  brk mmap mprotect munmap mremap msync mincore madvise mlock mlock2 munlock mlockall munlockall memfd_create
  membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind map_shadow_stack
  shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink
  mq_timedsend mq_timedreceive mq_notify mq_getsetattr
  fork vfork clone unshare execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp
  setpgid getsid setsid set_tid_address set_robust_list get_robust_list futex futex_waitv rseq arch_prctl prctl
  personality ptrace process_vm_readv process_vm_writev pidfd_open pidfd_send_signal seccomp
  landlock_create_ruleset landlock_add_rule landlock_restrict_self
  getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid setresgid
  setfsuid setfsgid setgroups capget capset getrlimit setrlimit prlimit64 getrusage getpriority setpriority
  ioprio_get ioprio_set sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam
  sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max sched_get_priority_min
  sched_rr_get_interval getcpu uname sysinfo times getrandom
  kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigqueueinfo
  rt_tgsigqueueinfo rt_sigsuspend sigaltstack pause restart_syscall
  time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer setitimer timer_create
  timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime timerfd_gettime
  socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
  sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg
)";

// Left out of the list above on purpose. Programs explain EPERM better than ENOSYS.
constexpr const char* refused_calls = R"(
  io_uring_setup io_uring_enter io_uring_register bpf perf_event_open userfaultfd add_key request_key keyctl
  mount umount2 pivot_root fsopen fsconfig fsmount fspick open_tree move_mount mount_setattr setns
  open_by_handle_at pidfd_getfd syslog sethostname setdomainname
)";

void print_call_filter() {
  Filter calls(SCMP_ACT_ERRNO(ENOSYS));
  calls.search_by_halves();
  calls.add(SCMP_ACT_ALLOW, allowed_calls);
  calls.add(SCMP_ACT_ERRNO(EPERM), refused_calls);
  calls.print("call_filter");
}

void print_argument_filter() {
  Filter arguments(SCMP_ACT_ALLOW);
  for (const std::uint64_t request : {TIOCSTI, TIOCLINUX, TIOCSETD}) {
    arguments.add(SCMP_ACT_ERRNO(EPERM), "ioctl", {int_argument_is(1, request)});
  }
  for (const std::uint64_t flag : {CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET, CLONE_NEWIPC,
                                   CLONE_NEWUTS, CLONE_NEWCGROUP}) {
    arguments.add(SCMP_ACT_ERRNO(EPERM), "clone unshare", {{0, SCMP_CMP_MASKED_EQ, flag, flag}});
  }
  // The families that are left: Unix, IPv4, IPv6, and netlink for addresses and the list of sockets.
  const std::uint32_t no_such_family = SCMP_ACT_ERRNO(EAFNOSUPPORT);
  arguments.add(no_such_family, "socket", {{0, SCMP_CMP_GT, AF_NETLINK}});
  for (std::uint64_t family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) arguments.add(no_such_family, "socket", {{0, SCMP_CMP_EQ, family}});
  }
  const scmp_arg_cmp is_netlink{0, SCMP_CMP_EQ, AF_NETLINK};
  arguments.add(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket", {is_netlink, {2, SCMP_CMP_GT, NETLINK_SOCK_DIAG}});
  arguments.add(no_such_family, "socketpair", {{0, SCMP_CMP_NE, AF_UNIX}});
  arguments.print("argument_filter");
}

// What a read-only mount would refuse. The mediator needs `umask` to know what a new file's mode should be.
void print_write_filter() {
  Filter writes(SCMP_ACT_ALLOW);
  writes.search_by_halves();
  writes.add(SCMP_ACT_NOTIFY, R"(
    creat openat2 mkdir mkdirat rmdir mknod mknodat link linkat symlink symlinkat unlink unlinkat rename renameat
    renameat2 chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat truncate utime utimes futimesat utimensat
    setxattr lsetxattr removexattr lremovexattr bind umask execve execveat)");
  for (const std::uint64_t flag : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC}) {
    writes.add(SCMP_ACT_NOTIFY, "open", {{1, SCMP_CMP_MASKED_EQ, flag, flag}});
    writes.add(SCMP_ACT_NOTIFY, "openat", {{2, SCMP_CMP_MASKED_EQ, flag, flag}});
  }
  writes.add(SCMP_ACT_NOTIFY, "access", {{1, SCMP_CMP_MASKED_EQ, W_OK, W_OK}});
  writes.add(SCMP_ACT_NOTIFY, "faccessat faccessat2", {{2, SCMP_CMP_MASKED_EQ, W_OK, W_OK}});
  writes.print("write_filter");
}

}  // namespace

int main(int /*argc*/, char** argv) {
  if (argv[1] == nullptr || std::freopen(argv[1], "w", stdout) == nullptr) return 1;
  print_call_filter();
  print_argument_filter();
  Filter renames(SCMP_ACT_ALLOW);
  renames.add(SCMP_ACT_NOTIFY, "rename renameat renameat2 link execve execveat");
  // On arm64 the C library makes `link` of it.
  if (seccomp_syscall_resolve_name("link") < 0) renames.add(SCMP_ACT_NOTIFY, "linkat");
  renames.print("rename_filter");
  print_write_filter();
  Filter affinity(SCMP_ACT_ALLOW);
  affinity.add(SCMP_ACT_ERRNO(EPERM), "sched_setaffinity");
  affinity.print("affinity_filter");
  Filter empty_writes(SCMP_ACT_ALLOW);
  empty_writes.add(SCMP_ACT_ERRNO(0), "write", {{2, SCMP_CMP_EQ, 0}});
  empty_writes.print("empty_write_filter");
  return std::fflush(stdout) == 0 ? 0 : 1;
}
