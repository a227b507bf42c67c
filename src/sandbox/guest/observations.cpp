#include "sandbox/guest/observations.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/protocol/mount_table.hpp"
#include "sandbox/protocol/old_gvisor.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::sandbox::guest {
namespace {

int errno_of(long result) {
  return result < 0 ? errno : 0;
}

template <class T>
int errno_of(const Result<T>& result) {
  return result ? 0 : result.error().code;
}

std::vector<int> numbered_entries(const char* folder) {
  std::vector<int> numbers;
  for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
    if (const auto number = parse_int(entry.name)) numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

/// All that the guest opens itself is closed on exec, so what is not has come in from the host.
std::vector<std::string> inherited_descriptors() {
  std::vector<std::string> targets;
  for (const int fd : numbered_entries("/proc/self/fd")) {
    if (fcntl(fd, F_GETFD) == 0) targets.push_back(read_link(AT_FDCWD, descriptor_path(fd)).value_or(""));
  }
  return targets;
}

/// Each call has an argument that makes it fail harmlessly in the kernel, with another error than the
/// filter's.
void attempt_system_calls(protocol::Observations& seen) {
  constexpr unsigned long upper_bits = 1UL << 32;
  seen.allowed_call = errno_of(syscall(SYS_ioctl, -1, TCGETS, 0));
  seen.refused_calls = {{"TIOCSTI", errno_of(syscall(SYS_ioctl, -1, upper_bits | TIOCSTI, 0))},
                        {"unshare", errno_of(syscall(SYS_unshare, CLONE_NEWUSER | CLONE_PTRACE))},
                        {"io_uring", errno_of(syscall(SYS_io_uring_setup, 0, nullptr))},
                        {"keyctl", errno_of(syscall(SYS_keyctl, -1, 0, 0, 0, 0))},
                        {"mount", errno_of(syscall(SYS_mount, nullptr, nullptr, nullptr, 0, nullptr))},
                        {"clone3", errno_of(syscall(SYS_clone3, nullptr, 0))}};
}

bool is_mounted_writable(const std::string& path) {
  struct statvfs system{};
  return statvfs(path.c_str(), &system) == 0 && (system.f_flag & ST_RDONLY) == 0;
}

/// Tries with room for no further process, since the real limit may be in the thousands.
bool process_rlimit_binds() {
  rlimit limit{};
  getrlimit(RLIMIT_NPROC, &limit);
  limit.rlim_cur = 1;
  setrlimit(RLIMIT_NPROC, &limit);
  const pid_t child = fork();
  if (child == 0) _exit(0);
  return child < 0 ? errno == EAGAIN : waitpid(child, nullptr, 0) < 0;
}

bool memory_rlimit_binds(std::size_t limit) {
  return mmap(nullptr, limit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) ==
         MAP_FAILED;
}

/// A user namespace can be opened from within it and from above it, and not from beneath.
int open_owner_of(const char* name) {
  const auto space = open_file(fmt::format("/proc/self/ns/{}", name), O_RDONLY);
  if (!space) return space.error().code;
  const Fd owner(ioctl(space->get(), NS_GET_USERNS));
  return errno_of(owner.get());
}

void observe_as_root(protocol::Observations& seen) {
  for (const char* name : {"mnt", "net", "pid", "ipc", "uts", "cgroup"})
    seen.owned[name] = open_owner_of(name);
  constexpr const char* node = "/dev/shm/.cofferdam-probe";
  seen.fifo = errno_of(mknod(node, S_IFIFO, 0));
  unlink(node);
  // Landlock is asked before the capabilities are, and refuses with another error.
  seen.device = errno_of(mknod(node, S_IFCHR, makedev(1, 3)));
  unlink(node);
}

void observe_mounts(protocol::Observations& seen) {
  for (const protocol::MountLine& mount :
       protocol::read_mount_table(read_file("/proc/self/mountinfo").value_or(""))) {
    if (mount.allows_setuid) seen.setuid_mounts.push_back(mount.target);
    if (mount.is_writable_disk) seen.disk_mounts.push_back(mount.target);
  }
}

void observe_processors(protocol::Observations& seen) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  seen.processors = CPU_COUNT(&allowed);
  seen.affinity = errno_of(sched_setaffinity(0, sizeof allowed, &allowed));
  seen.cgroups = read_file("/proc/self/cgroup").value_or("");
}

}  // namespace

protocol::Observations observe(const protocol::Probe& probe, const protocol::Greet& terms) {
  // First, so that the broker answers them during the rest.
  const std::vector<Fd> waiting = send_attempts(probe.attempts);
  protocol::Observations seen{.surroundings = protocol::observe_surroundings(probe),
                              .inherited = inherited_descriptors(),
                              .processes = numbered_entries("/proc"),
                              .own_id = getpid()};
  for (const char* name : {"environ", "mem", "exe", "root"}) {
    if (open_file(fmt::format("/proc/1/{}", name), O_RDONLY)) seen.readable_of_init.emplace_back(name);
  }
  seen.init_command = read_file("/proc/1/cmdline").value_or("");
  attempt_system_calls(seen);
  seen.landlock_control = errno_of(access(landlock_test_file, R_OK));
  seen.landlock = errno_of(open_file(landlock_test_file, O_RDONLY));
  seen.outside_socket = errno_of(protocol::connect_unix(landlock_test_socket));
  const std::string own_name = probe.abstract_socket + "-inside";
  const auto own_socket = protocol::listen_unix(own_name);
  seen.own_socket = errno_of(protocol::connect_unix(own_name));
  for (const std::string& path : probe.read_only) {
    if (is_mounted_writable(path)) seen.writable.push_back(path);
  }
  seen.writable_control = is_mounted_writable("/dev/shm");
  if (probe.as_root) observe_as_root(seen);
  if (probe.mounts) observe_mounts(seen);
  observe_processors(seen);
  observe_network(waiting, seen);
  seen.memory_rlimit_binds = terms.memory_rlimit && memory_rlimit_binds(*terms.memory_rlimit);
  seen.process_rlimit_binds = terms.process_rlimit && process_rlimit_binds();
  seen.is_old_gvisor = terms.confinement && protocol::is_old_gvisor();
  return seen;
}

}  // namespace cofferdam::sandbox::guest
