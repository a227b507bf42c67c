// Compiles the seccomp filters of workers and of the broker, one for each value of `Calls` in
// base/worker/confinement.hpp. The build runs this. Each is an allow list; any other call answers EPERM.

#include <fcntl.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/filters/filter.hpp"

namespace {

using cofferdam::filters::Filter;
using cofferdam::filters::int_argument_is;

constexpr std::uint32_t allow = SCMP_ACT_ALLOW;
constexpr std::uint64_t socket_type_bits = 0xf;

/// Memory, time, and the descriptors that the process has.
void allow_computing(Filter& filter) {
  filter.add(allow, R"(
    read write readv writev pread64 lseek close fstat stat lstat newfstatat statx getdents64
    recvfrom sendto recvmsg sendmsg accept4 shutdown setsockopt poll ppoll epoll_wait epoll_pwait epoll_ctl
    brk munmap mremap madvise futex getrandom getpid gettid clock_gettime gettimeofday
    rt_sigprocmask rt_sigreturn restart_syscall exit exit_group)");
  // Not F_SETOWN and those after it, by which a descriptor sends signals.
  filter.add(allow, "fcntl", {{1, SCMP_CMP_LE, F_SETFL, 0}});
  filter.add(allow, "fcntl", {{1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0}});
  filter.add(allow, "mmap mprotect", {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}});
#ifdef COFFERDAM_SANITIZED
  // The sanitizers look up the signal stack, and try an address by writing it to a pipe.
  filter.add(allow, "sigaltstack pipe pipe2");
#endif
}

/// Threads, and what they wake each other with.
void allow_working(Filter& filter) {
  allow_computing(filter);
  filter.add(allow, R"(
    pwrite64 preadv fstatfs fadvise64 dup dup2 dup3 pipe pipe2 eventfd2 epoll_create1 timerfd_create
    timerfd_settime select pselect6 accept getsockname getpeername getsockopt
    set_robust_list rseq sched_yield sched_getaffinity nanosleep clock_nanosleep clock_getres time
    rt_sigaction sigaltstack getuid geteuid getgid getegid uname sysinfo)");
  filter.add(allow, "clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  // A filter cannot read its flags. On this answer the C library falls back to `clone`.
  filter.add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  filter.add(allow, "prlimit64", {int_argument_is(0, 0), {2, SCMP_CMP_EQ, 0, 0}});
  for (const std::uint64_t request : {FIONREAD, FIONBIO})
    filter.add(allow, "ioctl", {int_argument_is(1, request)});
  // A pair of datagram sockets could send to any other.
  filter.add(allow, "socketpair",
             {int_argument_is(0, AF_UNIX), {1, SCMP_CMP_MASKED_EQ, socket_type_bits, SOCK_STREAM}});
}

void allow_opening(Filter& filter, std::uint64_t mask, std::uint64_t flags) {
  filter.add(allow, "open", {{1, SCMP_CMP_MASKED_EQ, mask, flags}});
  filter.add(allow, "openat", {{2, SCMP_CMP_MASKED_EQ, mask, flags}});
}

/// The code of a library: from a file, and never writable.
void allow_loading(Filter& filter) {
  filter.add(allow, "mmap",
             {{2, SCMP_CMP_MASKED_EQ, PROT_WRITE, 0}, {3, SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, 0}});
}

void allow_reading(Filter& filter) {
  allow_working(filter);
  allow_opening(filter, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY);
  filter.add(
      allow,
      "openat2 access faccessat faccessat2 readlink readlinkat getcwd chdir fchdir fgetxattr flistxattr");
  allow_loading(filter);
}

/// Landlock does not govern modes, owners and times, so those change only through an open file.
void allow_writing(Filter& filter) {
  allow_reading(filter);
  // Nor, before its third version, a file that is truncated as it is opened for reading.
  allow_opening(filter, O_TRUNC, 0);
  for (const std::uint64_t mode : {O_WRONLY, O_RDWR}) allow_opening(filter, O_ACCMODE, mode);
  filter.add(allow, R"(
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat
    ftruncate fallocate fsync fdatasync flock fchmod umask copy_file_range sendfile)");
  filter.add(allow, "utimensat", {{1, SCMP_CMP_EQ, 0, 0}});
  filter.add(allow, "ioctl", {int_argument_is(1, FICLONE)});
}

/// The paths that these calls take lead nowhere but into the process's own root. It loads nothing from there.
void allow_owning(Filter& filter) {
  allow_working(filter);
  filter.add(allow, R"(
    open openat openat2 access faccessat faccessat2 readlink readlinkat getcwd chdir fchdir
    mkdir mkdirat mknodat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat
    ftruncate fsync syncfs umask chmod fchmod fchmodat fchown fchownat lchown utimensat
    fgetxattr lgetxattr flistxattr llistxattr fsetxattr lsetxattr)");
}

void allow_sockets(Filter& filter, std::uint64_t type, std::uint64_t protocol) {
  for (const std::uint64_t family : {AF_INET, AF_INET6}) {
    filter.add(allow, "socket",
               {{0, SCMP_CMP_EQ, family, 0},
                {1, SCMP_CMP_MASKED_EQ, socket_type_bits, type},
                {2, SCMP_CMP_EQ, protocol, 0}});
  }
}

void allow_dialling(Filter& filter) {
  constexpr std::uint64_t tcp = 6;
  allow_reading(filter);
  filter.add(allow, "connect sendmmsg");
  for (const std::uint64_t protocol : {std::uint64_t{0}, tcp}) allow_sockets(filter, SOCK_STREAM, protocol);
  allow_sockets(filter, SOCK_DGRAM, 0);
}

void allow_brokering(Filter& filter) {
  allow_computing(filter);
  allow_opening(filter, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY);
  filter.add(allow, "connect");
  allow_sockets(filter, SOCK_STREAM, 0);
}

/// Each of these calls can only take rights away.
void allow_waiting(Filter& filter) {
  allow_brokering(filter);
  allow_loading(filter);
  filter.add(allow, "capset seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self");
  filter.add(allow, "prctl", {int_argument_is(0, PR_SET_NO_NEW_PRIVS)});
  filter.add(allow, "prctl", {int_argument_is(0, PR_SET_DUMPABLE), {1, SCMP_CMP_EQ, 0, 0}});
}

void print_filter(const char* name, void (*fill)(Filter&)) {
  Filter filter(SCMP_ACT_ERRNO(EPERM));
  filter.search_by_halves();
  fill(filter);
  filter.print(name);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  if (argv[1] == nullptr || std::freopen(argv[1], "w", stdout) == nullptr) return 1;
  print_filter("working_filter", allow_working);
  print_filter("reading_filter", allow_reading);
  print_filter("writing_filter", allow_writing);
  print_filter("dialling_filter", allow_dialling);
  print_filter("brokering_filter", allow_brokering);
  print_filter("waiting_filter", allow_waiting);
  print_filter("owning_filter", allow_owning);
  return std::fflush(stdout) == 0 ? 0 : 1;
}
