#include "gate/isolation/confinement.hpp"

#include <algorithm>
#include <charconv>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/worker/landlock.hpp"
#include "sandbox/native/host_sockets.hpp"
#include "sandbox/plan/id_map.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::gate {
namespace {

using Evidence = ConfinementEvidence;

struct Judgement {
  Outcome result;
  std::string evidence;
};

/// Empty if it could not be read.
std::string entry_of(const std::map<std::string, std::string>& table, const char* name) {
  const auto found = table.find(name);
  return found == table.end() ? "" : found->second;
}

Judgement own_namespace(const Evidence& seen, const char* name) {
  const std::string inside = entry_of(seen.inside.surroundings.namespaces, name);
  const std::string outside = entry_of(seen.outside.namespaces, name);
  if (inside.empty() || outside.empty()) return {Outcome::unknown, "the namespace could not be read"};
  if (inside == outside) return {Outcome::fail, fmt::format("the sandbox shares the host's {}", inside)};
  return {Outcome::pass, fmt::format("{} inside, {} on the host", inside, outside)};
}

Judgement no_capabilities(const Evidence& seen) {
  const std::uint64_t allowed = seen.spec.image ? sandbox::capabilities_inside : 0;
  for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"}) {
    const std::string bits = entry_of(seen.inside.surroundings.privileges, set);
    std::uint64_t held = 0;
    if (std::from_chars(bits.data(), bits.data() + bits.size(), held, 16).ec != std::errc())
      return {Outcome::unknown, fmt::format("{} could not be read", set)};
    if ((held & ~allowed) != 0) return {Outcome::fail, fmt::format("{} is {}", set, bits)};
  }
  if (seen.spec.image) {
    return {Outcome::pass, fmt::format("root inside has at most {:016x}; the host's bounding set reads {}",
                                       allowed, entry_of(seen.outside.privileges, "CapBnd"))};
  }
  return {Outcome::pass, "all five sets are empty; the host's bounding set reads " +
                             entry_of(seen.outside.privileges, "CapBnd")};
}

Judgement root_owns_nothing(const Evidence& seen) {
  if (seen.inside.owned.empty()) return {Outcome::unknown, "the namespaces' owners could not be read"};
  for (const auto& [name, error] : seen.inside.owned) {
    if (error == 0) return {Outcome::fail, fmt::format("root inside owns the {} namespace", name)};
    if (error != EPERM)
      return {Outcome::unknown, fmt::format("the owner of the {} namespace could not be read", name)};
  }
  return {Outcome::pass,
          "the mounts, the network and the other namespaces belong to a user namespace above root's"};
}

/// With `sudo`, a program can make its caller root inside, and no more.
Judgement setuid_only_in_image(const Evidence& seen) {
  const auto& mounts = seen.inside.setuid_mounts;
  if (std::ranges::count(mounts, "/") == 0)
    return {Outcome::unknown, "the control, /, does not allow setuid"};
  for (const std::string& mount : mounts) {
    if (mount != "/")
      return {Outcome::fail, fmt::format("a setuid program would count in {}", printable(mount))};
  }
  return {Outcome::pass, "`sudo` leaves no_new_privs unset; setuid counts only on the image's own files"};
}

Judgement no_new_privileges(const Evidence& seen) {
  if (seen.spec.image && seen.spec.image->setuid) return setuid_only_in_image(seen);
  const std::string flag = entry_of(seen.inside.surroundings.privileges, "NoNewPrivs");
  if (flag == "1") return {Outcome::pass, "no_new_privs is set"};
  return {flag.empty() ? Outcome::unknown : Outcome::fail, "no_new_privs is not set"};
}

Judgement seccomp_took(const Evidence& seen) {
  if (seen.inside.allowed_call != EBADF || seen.inside.refused_calls.empty())
    return {Outcome::unknown, "the control, an allowed call, did not reach the kernel"};
  std::vector<std::string> refused;
  for (const auto& [name, error] : seen.inside.refused_calls) {
    if (error != (name == "clone3" ? ENOSYS : EPERM)) return {Outcome::fail, name + " reached the kernel"};
    refused.push_back(name);
  }
  return {Outcome::pass, fmt::format("refused {}; an allowed call reached the kernel", join(refused, ", "))};
}

Judgement landlock_took(const Evidence& seen) {
  // All of an image's root may be written, so there is no file to refuse.
  if (seen.spec.image) {
    if (seen.inside.fifo != 0)
      return {Outcome::unknown, "the control, a FIFO in /dev/shm, could not be made"};
    if (seen.inside.device != EACCES) return {Outcome::fail, "Landlock did not refuse to make a device"};
    return {Outcome::pass, fmt::format("ABI {} refused to make a device", seen.applied.landlock_abi)};
  }
  if (seen.inside.landlock_control != 0) return {Outcome::unknown, "the file to test Landlock on is missing"};
  if (seen.inside.landlock != EACCES)
    return {Outcome::fail, "a file that Landlock should refuse could be opened"};
  return {Outcome::pass,
          fmt::format("ABI {} refused a file that its mode would allow", seen.applied.landlock_abi)};
}

/// The paths from `first` up to `last` must be there on the host, and be absent or another file inside.
std::optional<Judgement> host_path_in_reach(const Evidence& seen, std::size_t first, std::size_t last) {
  const auto& paths = seen.probe.paths;
  const auto& inside = seen.inside.surroundings.identities;
  const auto& outside = seen.outside.identities;
  if (inside.size() != paths.size() || outside.size() != paths.size() || inside[0].empty() ||
      outside[0].empty()) {
    return Judgement{Outcome::unknown, "the control, a look at /, gave no answer"};
  }
  for (std::size_t i = first; i < std::min(last, paths.size()); ++i) {
    if (!outside[i].empty() && inside[i] == outside[i]) {
      return Judgement{Outcome::fail, fmt::format("the host's {} is in reach", printable(paths[i]))};
    }
  }
  return std::nullopt;
}

Judgement root_pivoted(const Evidence& seen) {
  return host_path_in_reach(seen, 0, 1).value_or(Judgement{Outcome::pass, "/ is not the host's"});
}

Judgement host_files_closed(const Evidence& seen) {
  if (const auto reached = host_path_in_reach(seen, 1, SIZE_MAX)) return *reached;
  if (!seen.inside.writable_control)
    return {Outcome::unknown, "the control, /dev/shm, does not look writable"};
  const auto& writable = seen.inside.writable;
  if (!writable.empty()) return {Outcome::fail, printable(writable[0]) + " should be read-only, and is not"};
  return {Outcome::pass,
          fmt::format("the home, the state folder and each hidden path are out of reach; {} are read-only",
                      counted(seen.probe.read_only.size(), "mount"))};
}

Judgement host_processes_closed(const Evidence& seen) {
  const auto& processes = seen.inside.processes;
  if (std::ranges::count(processes, seen.inside.own_id) == 0)
    return {Outcome::unknown, "/proc does not list the probe itself"};
  if (processes.size() > 2)
    return {Outcome::fail,
            fmt::format("{} processes are visible, not just init and the probe", processes.size())};
  const auto& readable = seen.inside.readable_of_init;
  if (!readable.empty()) return {Outcome::fail, fmt::format("/proc/1/{} can be read", readable[0])};
  if (replace_all(seen.inside.init_command, std::string(1, '\0'), "") != "init") {
    return {Outcome::fail, "/proc/1/cmdline shows a command line of the host's"};
  }
  return {Outcome::pass,
          "only init and the probe are visible, and init's memory, environment and program are closed"};
}

Judgement host_descriptors_closed(const Evidence& seen) {
  constexpr std::size_t expected = 3;
  const auto& targets = seen.inside.inherited;
  if (targets.size() < expected)
    return {Outcome::unknown, "the list of descriptors lacks the standard streams"};
  if (targets.size() > expected)
    return {Outcome::fail, "descriptors were inherited: " + printable(join(targets, ", "), 400)};
  return {Outcome::pass, "a command inherits nothing but the standard streams"};
}

Judgement host_sockets_closed(const Evidence& seen) {
  if (seen.outside.abstract_socket != 0 || seen.inside.own_socket != 0) {
    return {Outcome::unknown, "a control connection to an abstract socket failed"};
  }
  if (seen.inside.surroundings.abstract_socket == 0)
    return {Outcome::fail, "an abstract socket of the host's took a connection"};
  if (!seen.applied.kernel.empty()) {
    if (seen.inside.outside_socket == 0)
      return {Outcome::fail, "a socket file that was bound outside took a connection"};
    return {Outcome::pass, "gVisor refuses the host's abstract socket, and its socket files"};
  }
  const bool by_landlock = seen.applied.landlock_abi >= landlock_abi_for_sockets;
  if (by_landlock && seen.inside.outside_socket != EACCES) {
    return {Outcome::fail, "Landlock did not refuse a socket file that was bound outside"};
  }
  return {Outcome::pass,
          fmt::format(
              "the host's abstract socket is unreachable{}; sockets and FIFOs covered in bound folders: {}",
              by_landlock ? ", and Landlock refuses its socket files" : "", seen.applied.covered.size())};
}

Judgement processors_limited(const Evidence& seen, double cpus) {
  const std::string& by = seen.applied.cpus_by;
  if (by.empty()) {
    return {
        Outcome::fail,
        "no cgroup is delegated, and without one only whole processors can be given. Run under `systemd-run "
        "--user --scope -p Delegate=yes`, or make `cpus` a whole number"};
  }
  if (seen.inside.processors == 0) return {Outcome::unknown, "the probe could not read its processors"};
  if (by == "cgroup") {
    const auto lines = split(seen.inside.cgroups, '\n');
    const bool is_held = std::ranges::any_of(lines, [](std::string_view line) {
      const auto columns = split(line, ':');
      return columns.size() == 3 && file_name(columns[2]).starts_with("cofferdam-") &&
             (columns[1].empty() || std::ranges::count(split(columns[1], ','), "cpu") > 0);
    });
    if (!is_held) return {Outcome::fail, "a command would not be in the cgroup that has the limit"};
  } else if (seen.inside.processors > cpus) {
    return {Outcome::fail, fmt::format("a command could use {} processors", seen.inside.processors)};
  } else if (seen.inside.affinity != EPERM) {
    return {Outcome::fail, "a command could choose more processors"};
  }
  return {Outcome::pass, fmt::format("{} by {}", cpus, by)};
}

Judgement disk_limited(const Evidence& seen, std::uint64_t bytes) {
  const auto& mounts = seen.inside.disk_mounts;
  for (const std::string& mount : mounts) {
    if (std::ranges::none_of(seen.applied.metered,
                             [&](const std::string& target) { return is_within(mount, target); }))
      return {Outcome::fail,
              fmt::format("what a command writes in {} would not be counted", printable(mount))};
  }
  return {Outcome::pass,
          fmt::format("{} by a meter; {} can be written on the host's disk, and each is counted",
                      format_size(bytes), counted(mounts.size(), "mount"))};
}

void judge_limits(const Evidence& seen, Report& report) {
  const sandbox::Limits& limits = seen.spec.limits;
  if (limits.time) report.remarks.push_back("time limit " + format_duration(*limits.time));
  const auto judge = [&](const char* name, const std::string& amount, const std::string& by, bool binds,
                         std::string_view caveat) {
    const std::string id = fmt::format("limits.{}", name);
    if (by == "rlimit" && !binds) {
      const char* cause =
          seen.applied.kernel.empty()
              ? "the kernel ignores the rlimit, as it does for root. Run as an ordinary user, or"
              : "gVisor ignores the rlimit. Run";
      return report.add(id, Outcome::fail,
                        fmt::format("no cgroup is delegated, and {} under `systemd-run --scope -p "
                                    "Delegate=yes`, or remove the limit",
                                    cause));
    }
    report.add(id, Outcome::pass, fmt::format("{} by {}{}", amount, by, by == "rlimit" ? caveat : ""));
    report.remarks.push_back(fmt::format("{} by {}", name, by));
  };
  if (limits.memory)
    judge("memory", format_size(*limits.memory), seen.applied.memory_by, seen.inside.memory_rlimit_binds,
          ", for each process");
  if (limits.processes)
    judge("processes", std::to_string(*limits.processes), seen.applied.processes_by,
          seen.inside.process_rlimit_binds, "");
  if (limits.disk) {
    const Judgement judged = disk_limited(seen, *limits.disk);
    report.add("limits.disk", judged.result, judged.evidence);
    if (judged.result == Outcome::pass) report.remarks.push_back("disk limit " + format_size(*limits.disk));
  }
  if (limits.cpus) {
    const Judgement judged = processors_limited(seen, *limits.cpus);
    report.add("limits.cpus", judged.result, judged.evidence);
    if (judged.result == Outcome::pass) report.remarks.push_back("cpus by " + seen.applied.cpus_by);
  }
}

void report_old_landlock(const Evidence& seen, Report& report) {
  const int abi = seen.applied.landlock_abi;
  if (abi < landlock_abi_for_sockets &&
      std::ranges::any_of(seen.spec.mounts, sandbox::exposes_host_sockets)) {
    report.add("host.later_sockets", Outcome::not_checked,
               fmt::format("Landlock ABI {} cannot restrict Unix sockets, so one that the host makes later "
                           "in a bound folder is unprotected",
                           abi));
  }
  if (abi < landlock_abi_for_moves) {
    report.warn_once(
        "Landlock ABI 1 cannot allow renames between folders, so programs must copy instead; Linux 5.19 "
        "lifts this");
  }
}

}  // namespace

sandbox::protocol::Probe confinement_probe(const sandbox::Spec& spec, const sandbox::Applied& applied,
                                           const Environment& host, const std::string& abstract_socket) {
  std::vector<std::string> closed = {"/", host.home, host.state + "/ledger.db", host.state + "/control",
                                     "/etc/shadow"};
  std::vector<std::string> read_only = {"/"};
  if (spec.image && !spec.image->read_only) read_only = {"/dev", "/sys", sandbox::private_folder};
  closed.insert(closed.end(), applied.covered.begin(), applied.covered.end());
  for (const sandbox::Mount& mount : spec.mounts) {
    if (mount.kind == sandbox::MountKind::hidden) closed.push_back(mount.target);
    if ((mount.kind == sandbox::MountKind::read_only || mount.kind == sandbox::MountKind::mediated) &&
        sandbox::mount_showing(spec.mounts, mount.target) == &mount)
      read_only.push_back(mount.target);
  }
  if (spec.image && spec.image->alias) {
    const auto& [second, first] = *spec.image->alias;
    for (const std::string& path : std::vector(read_only)) {
      if (is_within(path, first)) read_only.push_back(join_path(second, relative_path(path, first)));
    }
  }
  return {.paths = closed,
          .read_only = read_only,
          .abstract_socket = abstract_socket,
          .as_root = spec.image.has_value(),
          .mounts = spec.limits.disk || (spec.image && spec.image->setuid)};
}

void judge_confinement(const ConfinementEvidence& evidence, Report& report) {
  const std::pair<const char*, Judgement> judgements[] = {
      {"layer.user_namespace", own_namespace(evidence, "user")},
      {"layer.mount_namespace", own_namespace(evidence, "mnt")},
      {"layer.pid_namespace", own_namespace(evidence, "pid")},
      {"layer.ipc_namespace", own_namespace(evidence, "ipc")},
      {"layer.uts_namespace", own_namespace(evidence, "uts")},
      {"layer.cgroup_namespace", own_namespace(evidence, "cgroup")},
      {"layer.pivot_root", root_pivoted(evidence)},
      {"layer.capabilities", no_capabilities(evidence)},
      {"layer.no_new_privileges", no_new_privileges(evidence)},
      {"layer.seccomp", seccomp_took(evidence)},
      {"layer.landlock", landlock_took(evidence)},
      {"host.files", host_files_closed(evidence)},
      {"host.processes", host_processes_closed(evidence)},
      {"host.descriptors", host_descriptors_closed(evidence)},
      {"host.sockets", host_sockets_closed(evidence)},
  };
  // gVisor has no Landlock, and its root has no power over the host's namespaces: `layer.gvisor` stands for
  // both.
  const bool is_native = evidence.applied.kernel.empty();
  for (const auto& [id, judgement] : judgements) {
    if (is_native || std::string_view(id) != "layer.landlock")
      report.add(id, judgement.result, judgement.evidence);
  }
  if (evidence.spec.image && is_native) {
    const Judgement judged = root_owns_nothing(evidence);
    report.add("layer.root_inside", judged.result, judged.evidence);
  }
  judge_limits(evidence, report);
  if (is_native) report_old_landlock(evidence, report);
}

}  // namespace cofferdam::gate
