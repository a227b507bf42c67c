// Limits through cgroups, where this process may make one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <atomic>
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// A folder in which a cgroup could be made for a controller.
struct CgroupPlace {
  std::string parent;
  bool unified;  ///< cgroup v2.
};

/// The places to try, best first. `membership` is the text of /proc/self/cgroup and `root` is /sys/fs/cgroup.
std::vector<CgroupPlace> cgroup_places(std::string_view controller, std::string_view membership,
                                       const std::string& root);

/// Removes its cgroups when destroyed, by which time they must be empty.
class Cgroups {
 public:
  Cgroups() = default;
  Cgroups(const Cgroups&) = delete;
  ~Cgroups();

  /// Moves `init` into a cgroup with the limit. False if none is delegated to us.
  bool limit_memory(pid_t init, std::uint64_t bytes);
  bool limit_processes(pid_t init, std::uint64_t count);
  bool limit_cpus(pid_t init, double cpus);
  /// As `Enclosure::limit_met`, since the last call.
  [[nodiscard]] std::string limit_met() const;

 private:
  /// The cgroup that now holds `init` with `value` set; empty if there is none.
  std::string limit(std::string_view controller, std::string_view old_file, pid_t init, std::uint64_t value);
  std::vector<std::string> made_;
  mutable std::atomic<std::int64_t> kills_ = 0;  ///< As last counted.
  mutable std::atomic<std::int64_t> refusals_ = 0;
};

}  // namespace cofferdam::sandbox
