#include "gate/isolation/second_kernel.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/protocol/mount_table.hpp"

namespace cofferdam::gate {
namespace {

std::string inode_at(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? fmt::format("{}:{}", status.st_dev, status.st_ino) : "";
}

std::string fact_of(pid_t process, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", process, name)).value_or("");
}

void add_process_tree(pid_t process, std::vector<pid_t>& found) {
  found.push_back(process);
  for (const FolderEntry& thread :
       list_folder(fmt::format("/proc/{}/task", process)).value_or(std::vector<FolderEntry>())) {
    const std::string children = fact_of(process, fmt::format("task/{}/children", thread.name));
    for (const std::string_view child : split(children, ' ')) {
      if (const auto pid = parse_int(child)) add_process_tree(static_cast<pid_t>(*pid), found);
    }
  }
}

/// As a path inside leads, links and all.
Fd find_inside(int root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  Fd found;
  do found.reset(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
  while (!found && errno == EAGAIN);
  return found;
}

bool is_writable_inside(int root, const std::string& path) {
  struct statvfs system{};
  return fstatvfs(find_inside(root, path).get(), &system) == 0 && (system.f_flag & ST_RDONLY) == 0;
}

/// Returns the process that is the kernel, or why there is none.
Result<pid_t> find_sentry(const SecondKernel& kernel, std::vector<pid_t>& processes) {
  const std::string runsc = inode_at(kernel.applied.kernel);
  if (runsc.empty() || inode_at("/proc/self/exe") == runsc)
    return fail("the control, our own program, cannot be told from runsc");
  add_process_tree(kernel.launcher, processes);
  pid_t sentry = 0;
  for (const pid_t process : processes) {
    // One that holds a program's memory has unmapped its own, and one that has ended has none.
    const std::string program = inode_at(fmt::format("/proc/{}/exe", process));
    if (!program.empty() && program != runsc)
      return refuse("process {} in the sandbox is not runsc", process);
    if (sentry == 0 && fact_of(process, "cmdline").starts_with("runsc-sandbox")) sentry = process;
  }
  if (sentry == 0) return refuse("no process in the sandbox is gVisor's kernel");
  if (!fact_of(sentry, "status").contains("\nSeccomp:\t2"))
    return refuse("gVisor's kernel is under no seccomp filter");
  // A mount keeps its place from being renamed or removed only within its own namespace.
  const std::string descriptors = fmt::format("/proc/{}/fd", sentry);
  const std::string root = inode_at(descriptor_path(kernel.root));
  for (const FolderEntry& entry : TRY(list_folder(descriptors))) {
    if (inode_at(join_path(descriptors, entry.name)) == root)
      return refuse(
          "gVisor's kernel opens the host's files by itself (directfs), and could move hidden ones");
  }
  return sentry;
}

}  // namespace

void look_from_outside(const SecondKernel& kernel, const sandbox::protocol::Probe& probe,
                       const sandbox::protocol::Surroundings& outside,
                       sandbox::protocol::Observations& inside, Report& report) {
  std::vector<pid_t> processes;
  Result<pid_t> sentry = find_sentry(kernel, processes);
  if (sentry && (outside.kernel.empty() || inside.surroundings.kernel == outside.kernel))
    sentry = refuse("the probe met the host's kernel");
  if (sentry && inside.landlock_control != 0)
    sentry = refuse("the probe's root is not the one that was built");
  if (!sentry) {
    inside.surroundings.namespaces.clear();
    return report.add("layer.gvisor",
                      sentry.error().fault == Fault::refused ? Outcome::fail : Outcome::unknown,
                      sentry.error().message);
  }
  report.add(
      "layer.gvisor", Outcome::pass,
      fmt::format(
          "the host runs only runsc for the sandbox, in {}, under seccomp; the probe met another kernel",
          counted(processes.size(), "task")));
  report.remarks.emplace_back(gvisor_remark);
  if (inside.is_old_gvisor) {
    report.warnings.emplace_back(
        "this runsc has faults in `stat`, sockets and terminals, so commands get a library in LD_PRELOAD; a "
        "program that is static or drops that variable may still fail. Debian 13's runsc needs none");
  }

  for (auto& [name, id] : inside.surroundings.namespaces)
    id = read_link(AT_FDCWD, fmt::format("/proc/{}/ns/{}", *sentry, name)).value_or("");
  std::vector<std::string>& identities = inside.surroundings.identities;
  for (std::size_t at = 0; at < std::min(identities.size(), outside.identities.size()); ++at) {
    const std::string served = inode_at(descriptor_path(find_inside(kernel.root, probe.paths[at]).get()));
    // What the probe found and the root does not hold can only be the host's.
    identities[at] = served.empty() && !identities[at].empty() ? outside.identities[at] : served;
  }
  inside.writable.clear();
  std::ranges::copy_if(probe.read_only, std::back_inserter(inside.writable),
                       [&](const std::string& path) { return is_writable_inside(kernel.root, path); });
  inside.writable_control = is_writable_inside(kernel.root, "/dev/shm");
  // The guest's environment is empty, and its root is a command's.
  std::erase_if(inside.readable_of_init,
                [](const std::string& name) { return name == "environ" || name == "root"; });
  inside.init_command = file_name(inside.init_command);

  inside.disk_mounts.clear();
  for (const sandbox::protocol::MountLine& mount :
       sandbox::protocol::read_mount_table(fact_of(kernel.launcher, "mountinfo"))) {
    if (is_within(mount.target, "/root") && mount.is_writable_disk)
      inside.disk_mounts.push_back("/" + relative_path(mount.target, "/root"));
  }
  cpu_set_t allowed;
  inside.processors = sched_getaffinity(*sentry, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  inside.cgroups = fact_of(*sentry, "cgroup");
  // A command's call changes only what gVisor tells it.
  inside.affinity = EPERM;
}

}  // namespace cofferdam::gate
