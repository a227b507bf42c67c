// What the confinement probes look at and try. Nothing here judges.

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "gate/confinement.hpp"
#include "gate/loopback_witness.hpp"
#include "sandbox/mount_plan.hpp"

namespace cofferdam::gate {
namespace {

int errno_of(long result) {
  return result < 0 ? errno : 0;
}

template <class T>
int errno_of(const Result<T>& result) {
  return result ? 0 : result.error().code;
}

Json numbered_entries(const char* folder) {
  Json numbers = Json::array();
  for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
    if (const auto number = parse_int(entry.name)) numbers.push(*number);
  }
  return numbers;
}

Json open_descriptors() {
  Json targets = Json::array();
  const Json numbers = numbered_entries("/proc/self/fd");
  for (const Json& number : numbers.items()) {
    // Those that served to list the folder are closed by now.
    if (const auto target = read_link(AT_FDCWD, "/proc/self/fd/" + number.number_text()))
      targets.push(*target);
  }
  return targets;
}

/// Each call has an argument that makes it fail harmlessly in the kernel, with another error than the
/// filter's.
Json attempt_system_calls() {
  constexpr unsigned long upper_bits = 1UL << 32;
  return Json::object({{"control", errno_of(syscall(SYS_ioctl, -1, TCGETS, 0))},
                       {"TIOCSTI", errno_of(syscall(SYS_ioctl, -1, upper_bits | TIOCSTI, 0))},
                       {"unshare", errno_of(syscall(SYS_unshare, CLONE_NEWUSER | CLONE_PTRACE))},
                       {"io_uring", errno_of(syscall(SYS_io_uring_setup, 0, nullptr))},
                       {"keyctl", errno_of(syscall(SYS_keyctl, -1, 0, 0, 0, 0))},
                       {"mount", errno_of(syscall(SYS_mount, nullptr, nullptr, nullptr, 0, nullptr))},
                       {"clone3", errno_of(syscall(SYS_clone3, nullptr, 0))}});
}

Json writable_among(const Json& paths) {
  Json writable = Json::array();
  for (const std::string& hex : paths.texts()) {
    const std::string path = from_hex(hex).value_or("");
    struct statvfs system{};
    if (statvfs(path.c_str(), &system) == 0 && (system.f_flag & ST_RDONLY) == 0) writable.push(path);
  }
  return writable;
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

}  // namespace

Json observe_surroundings(const Json& request) {
  Json seen =
      Json::object({{"abstract_socket",
                     errno_of(connect_unix(from_hex(request["abstract_socket"].text()).value_or("")))}});
  for (const char* name : {"user", "mnt", "pid", "ipc", "uts", "cgroup"}) {
    seen.set(name, read_link(AT_FDCWD, fmt::format("/proc/self/ns/{}", name)).value_or(""));
  }
  const std::string status = read_file("/proc/self/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    const std::size_t colon = line.find(':');
    if (line.starts_with("Cap") || line.starts_with("NoNewPrivs"))
      seen.set(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  Json identities = Json::array();
  for (const std::string& hex : request["paths"].texts()) {
    struct stat file{};
    const bool found = stat(from_hex(hex).value_or("").c_str(), &file) == 0;
    identities.push(found ? fmt::format("{}:{}", file.st_dev, file.st_ino) : "");
  }
  return seen.set("identities", identities);
}

Json observe_confinement(const Json& request) {
  Json seen = observe_surroundings(request);
  seen.set("descriptors", open_descriptors());
  seen.set("processes", numbered_entries("/proc")).set("own_id", getpid());
  Json readable_of_init = Json::array();
  for (const char* name : {"environ", "mem", "exe", "root"}) {
    if (open_file(fmt::format("/proc/1/{}", name), O_RDONLY)) readable_of_init.push(name);
  }
  seen.set("readable_of_init", readable_of_init)
      .set("init_command", read_file("/proc/1/cmdline").value_or(""));
  seen.set("calls", attempt_system_calls());
  seen.set("landlock_control", errno_of(access(sandbox::landlock_test_file, R_OK)));
  seen.set("landlock", errno_of(open_file(sandbox::landlock_test_file, O_RDONLY)));
  seen.set("outside_socket", errno_of(connect_unix(sandbox::landlock_test_socket)));
  const std::string own_name = '\0' + random_hex(16);
  const auto own_socket = listen_abstract(own_name);
  seen.set("own_socket", errno_of(connect_unix(own_name)));
  seen.set("writable", writable_among(request["read_only"]));
  seen.set("writable_control", writable_among(Json::array({to_hex("/dev/shm")})));
  if (const auto limit = request["memory_rlimit"].to_int())
    seen.set("memory_binds", memory_rlimit_binds(*limit));
  if (request["process_rlimit"].is_true()) seen.set("processes_bind", process_rlimit_binds());
  return seen;
}

}  // namespace cofferdam::gate
