#include "gate/foreign/host.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <set>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "gate/foreign/mounts.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t most_exposures_named = 10;
/// The kernel gives its first PID namespace this number.
constexpr std::string_view first_pid_namespace = "pid:[4026531836]";

/// Another mount may cover it, or a folder above it.
bool is_in_view(const MountRow& row) {
  struct statx status{};
  if (statx(AT_FDCWD, row.point.c_str(), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_MNT_ID, &status) != 0)
    return errno != ENOENT;
  return (status.stx_mask & STATX_MNT_ID) == 0 || static_cast<std::int64_t>(status.stx_mnt_id) == row.id;
}

mode_t type_at(const std::string& path) {
  const std::optional<struct stat> status = status_of(path);
  return status ? status->st_mode & S_IFMT : 0;
}

class HostSurvey {
 public:
  HostSurvey(std::vector<MountRow> table, const std::vector<std::string>& meant, Report& report)
      : table_(std::move(table)), meant_(meant), report_(report) {
    std::ranges::copy_if(table_, std::back_inserter(in_view_), is_in_view);
    const std::vector<MountRow> of_first = parse_mount_table(read_file("/proc/1/mountinfo").value_or(""));
    const MountRow* ours = root_row(table_);
    const MountRow* theirs = root_row(of_first);
    const bool in_first_namespace =
        read_link(AT_FDCWD, "/proc/self/ns/pid").value_or("") == first_pid_namespace;
    const bool has_same_root = ours != nullptr && theirs != nullptr && ours->shows_the_same_as(*theirs);
    is_own_machine_ = in_first_namespace && has_same_root;
    // The containers of a pod may share their processes, and then the first is the pod's own.
    shares_processes_ =
        !has_same_root && (in_first_namespace ||
                           (theirs != nullptr && trim(read_file("/proc/1/comm").value_or("")) != "pause"));
  }

  void probe_descriptors() {
    std::vector<std::string> found;
    for (const FolderEntry& entry : list_folder("/proc/self/fd").value_or(std::vector<FolderEntry>())) {
      if (is_folder("/proc/self/fd/" + entry.name))
        found.push_back("descriptor " + entry.name + " is an open folder");
    }
    add("host.descriptors", found, "no folder was left open",
        "close it before the sandbox starts, since it leads past every mount");
  }

  void probe_processes() {
    std::vector<std::string> found;
    if (shares_processes_) found.emplace_back("process 1 lives outside this sandbox's root");
    for (const MountRow& row : in_view_) {
      if (row.type != "proc" || row.root != "/") continue;
      if (read_link(AT_FDCWD, row.point + "/self").value_or("") != std::to_string(getpid()))
        found.push_back(row.point + " shows the processes of another PID namespace");
    }
    add_unless_machine("host.processes", found, "only the sandbox's own processes show",
                       "give the sandbox a PID namespace and a /proc of its own");
  }

  void probe_folders() {
    std::vector<std::string> found;
    for (const MountRow& row : in_view_) {
      const mode_t type = type_at(row.point);
      if (type == S_IFCHR || type == S_IFBLK || is_meant(row.point) ||
          !is_shared_with_host(row, table_, is_own_machine_))
        continue;
      if (type == S_IFSOCK || type == S_IFIFO) {
        found.push_back(row.point + " is a socket or a pipe of the host's");
      } else if (row.writable) {
        found.push_back(fmt::format("{} is writable, and is {} of {}", row.point, row.root, row.source));
      } else if (exists(row.point + "/etc/passwd") && exists(row.point + "/proc") &&
                 is_folder(row.point + "/home")) {
        found.push_back(row.point + " shows a whole system");
      }
    }
    add_unless_machine(
        "host.folders", found,
        "of " + counted(in_view_.size(), "mount") + ", none lets the sandbox write to its host",
        "take the mount away, make a folder read-only, or name it with --shared if it is meant");
  }

  /// By each of these, the kernel runs a program as the host's root, or stops the host.
  void probe_kernel() {
    std::set<std::string> found;
    for (const MountRow& row : in_view_) {
      const char* switches = row.type == "proc"
                                 ? "/sys/kernel/core_pattern /sys/kernel/modprobe /sysrq-trigger"
                             : row.type == "sysfs"       ? "/kernel/uevent_helper /power/state"
                             : row.type == "cgroup"      ? "/release_agent"
                             : row.type == "binfmt_misc" ? "/register"
                                                         : "";
      for (const std::string_view name : split(switches, ' ')) {
        if (name.empty() || is_own_machine_ || !is_within(name, row.root)) continue;
        const std::string path = normalise_path(row.point + "/" + relative_path(name, row.root));
        if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0) found.insert(path + " is writable");
      }
    }
    add_unless_machine("host.kernel", {found.begin(), found.end()}, "none of the kernel's helpers can be set",
                       "mount /proc/sys, /sys and the cgroups read-only");
  }

  void probe_devices() {
    std::set<std::string> paths;
    for (const FolderEntry& entry : list_folder("/dev").value_or(std::vector<FolderEntry>()))
      paths.insert("/dev/" + entry.name);
    for (const MountRow& row : in_view_) paths.insert(row.point);
    std::vector<std::string> found;
    for (const std::string& path : paths) {
      const bool is_memory =
          type_at(path) == S_IFCHR && (path == "/dev/mem" || path == "/dev/kmem" || path == "/dev/port");
      if (is_own_machine_ || is_meant(path) || (type_at(path) != S_IFBLK && !is_memory)) continue;
      // Only opening it asks the device cgroup. Nothing is read.
      const Result<Fd> device = open_file(path, O_RDONLY | O_NONBLOCK);
      if (device || (device.error().code != EPERM && device.error().code != EACCES))
        found.push_back(path + " may be opened");
    }
    add_unless_machine("host.devices", found, "no disk and no memory device can be opened",
                       "do not pass the host's devices in");
  }

  /// Without what differs between two containers of one set-up: ids, devices and sources.
  [[nodiscard]] std::string describe_mounts() const {
    std::set<std::string> lines;
    for (const MountRow& row : in_view_)
      lines.insert(fmt::format("{} {} {}", row.point, row.type, row.writable));
    return join({lines.begin(), lines.end()}, "\n");
  }

 private:
  [[nodiscard]] bool is_meant(const std::string& path) const {
    return std::ranges::any_of(meant_, [&](const std::string& place) {
      return path == place || (place != "/" && is_within(path, place));
    });
  }

  void add(const char* id, std::vector<std::string> found, const std::string& if_none,
           std::string_view mend) {
    if (found.empty()) return report_.add(id, Outcome::pass, if_none);
    if (const std::size_t all = found.size(); all > most_exposures_named) {
      found.resize(most_exposures_named);
      found.push_back(fmt::format("and {} more", all - most_exposures_named));
    }
    report_.add(id, Outcome::fail, fmt::format("{}; {}", printable(join(found, "; ")), mend));
  }

  void add_unless_machine(const char* id, std::vector<std::string> found, const std::string& if_none,
                          std::string_view mend) {
    if (!found.empty() || !is_own_machine_) return add(id, std::move(found), if_none, mend);
    report_.add(id, Outcome::not_checked,
                "this is a whole machine and no container, so it holds only if that machine is the sandbox");
  }

  std::vector<MountRow> table_;
  std::vector<MountRow> in_view_;
  const std::vector<std::string>& meant_;
  Report& report_;
  bool is_own_machine_ = false;
  bool shares_processes_ = false;
};

}  // namespace

void probe_host(const std::vector<std::string>& meant, Report& report, Setup& setup) {
  std::vector<MountRow> table = parse_mount_table(read_file("/proc/self/mountinfo").value_or(""));
  if (table.empty())
    return report.add(
        "host", Outcome::unknown,
        "/proc/self/mountinfo cannot be read, so nothing is known of the mounts; mount a /proc");
  HostSurvey survey(std::move(table), meant, report);
  survey.probe_descriptors();
  survey.probe_processes();
  survey.probe_folders();
  survey.probe_kernel();
  survey.probe_devices();

  setup.set_digest("mounts", survey.describe_mounts());
  setup.set("user", std::to_string(geteuid()));
  const std::string status = read_file("/proc/self/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    const std::string name(line.substr(0, line.find(':')));
    if (name == "CapEff" || name == "CapBnd" || name == "NoNewPrivs" || name == "Seccomp")
      setup.set("process " + name, std::string(trim(line.substr(name.size() + 1))));
  }
}

}  // namespace cofferdam::gate
