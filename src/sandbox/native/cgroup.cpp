#include "sandbox/native/cgroup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/system.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr std::string_view cgroup_prefix = "cofferdam-";

bool set_control(const std::string& path, std::uint64_t value) {
  const auto file = open_file(path, O_WRONLY);
  return file && write_all(file->get(), std::to_string(value));
}

bool has_word(std::string_view list, char separator, std::string_view word) {
  return std::ranges::count(split(trim(list), separator), word) > 0;
}

/// Of any controller. A line of a ceiling is "max", "max PERIOD" or "NAME max" if it sets none.
bool has_any_limit(const std::string& cgroup) {
  const auto files = list_folder(cgroup);
  return !files || std::ranges::any_of(*files, [&](const FolderEntry& file) {
    const bool is_set = file.name == "cpuset.cpus" || file.name == "cpuset.mems";
    if (!is_set && !file.name.ends_with(".max") && !file.name.ends_with(".high")) return false;
    const auto text = read_file(join_path(cgroup, file.name));
    return !text || std::ranges::any_of(split(*text, '\n'), [](std::string_view line) {
      return !line.empty() && !has_word(line, ' ', "max");
    });
  });
}

/// A supervisor that was killed leaves its cgroup behind. The kernel removes only an empty one.
void remove_abandoned_cgroups(const std::string& parent) {
  for (const FolderEntry& entry : list_folder(parent).value_or(std::vector<FolderEntry>())) {
    if (entry.name.starts_with(cgroup_prefix) &&
        !exists("/proc/" + entry.name.substr(cgroup_prefix.size()))) {
      rmdir(join_path(parent, entry.name).c_str());
    }
  }
}

}  // namespace

std::vector<CgroupPlace> cgroup_places(std::string_view controller, std::string_view membership,
                                       const std::string& root) {
  std::vector<CgroupPlace> places;
  for (const std::string_view line : split(membership, '\n')) {
    const auto columns = split(line, ':');
    if (columns.size() != 3) continue;
    if (has_word(columns[1], ',', controller)) {
      places.push_back({normalise_path(fmt::format("{}/{}/{}", root, columns[1], columns[2])), false});
    }
    if (!columns[1].empty()) continue;
    // In v2 a cgroup that holds processes cannot limit children, so ours usually needs a sibling. A sibling
    // would escape a limit on ours, so it is an option only when there is none.
    const std::string own = normalise_path(fmt::format("{}/{}", root, columns[2]));
    std::vector<std::string> parents = {own};
    if (own != root && !has_any_limit(own)) parents.push_back(parent_path(own));
    for (const std::string& parent : parents) {
      if (has_word(read_file(parent + "/cgroup.subtree_control").value_or(""), ' ', controller))
        places.push_back({parent, true});
    }
  }
  return places;
}

Cgroups::~Cgroups() {
  for (const std::string& folder : made_) rmdir(folder.c_str());
}

std::string Cgroups::limit(std::string_view controller, std::string_view old_file, pid_t init,
                           std::uint64_t value) {
  for (const CgroupPlace& place :
       cgroup_places(controller, read_file("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup")) {
    remove_abandoned_cgroups(place.parent);
    std::string folder = fmt::format("{}/{}{}", place.parent, cgroup_prefix, init);
    // In v2 a process has one cgroup, so moving to a second would lift the first limit.
    if (place.unified && !made_.empty() && exists(made_[0] + "/cgroup.type") && made_[0] != folder) continue;
    if (mkdir(folder.c_str(), 0755) == 0) made_.push_back(folder);
    const std::string file = fmt::format("{}/{}.{}", folder, controller, place.unified ? "max" : old_file);
    if (set_control(file, value) && set_control(folder + "/cgroup.procs", init)) return folder;
  }
  return "";
}

bool Cgroups::limit_memory(pid_t init, std::uint64_t bytes) {
  const std::string folder = limit("memory", "limit_in_bytes", init, bytes);
  if (folder.empty()) return false;
  // Each of these exists only in one version, and only on a machine that counts swap.
  set_control(folder + "/memory.swap.max", 0);
  set_control(folder + "/memory.memsw.limit_in_bytes", bytes);
  return true;
}

bool Cgroups::limit_processes(pid_t init, std::uint64_t count) {
  return !limit("pids", "max", init, count + 1).empty();  // Init is one.
}

bool Cgroups::limit_cpus(pid_t init, double cpus) {
  return !limit("cpu", "cfs_quota_us", init, static_cast<std::uint64_t>(cpus * cpu_period)).empty();
}

std::string Cgroups::limit_met() const {
  const auto counted_in = [&](const char* file, std::string_view event) {
    std::int64_t sum = 0;
    for (const std::string& folder : made_) {
      const std::string text = read_file(join_path(folder, file)).value_or("");
      for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with(event)) sum += parse_int(line.substr(event.size())).value_or(0);
      }
    }
    return sum;
  };
  const std::int64_t kills =
      counted_in("memory.events", "oom_kill ") + counted_in("memory.oom_control", "oom_kill ");
  const std::int64_t refusals = counted_in("pids.events", "max ");
  const bool has_refused = refusals_.exchange(refusals) < refusals;
  return kills_.exchange(kills) < kills ? "memory" : has_refused ? "processes" : "";
}

}  // namespace cofferdam::sandbox
