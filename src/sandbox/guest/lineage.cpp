#include "sandbox/guest/lineage.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox::guest {
namespace {

/// Against a command that forks as fast as it is killed.
constexpr int max_lineage_passes = 100;

struct LineageMark {
  decltype(RLIMIT_LOCKS) resource;
  rlim_t value;
};

LineageMark lineage_mark(std::uint64_t serial) {
  rlimit own{};
  getrlimit(RLIMIT_LOCKS, &own);
  const auto resource = setrlimit(RLIMIT_LOCKS, &own) == 0 ? RLIMIT_LOCKS : RLIMIT_RSS;
  getrlimit(resource, &own);
  return {resource, std::min<rlim_t>(own.rlim_max, rlim_t{1} << 62) - serial};
}

/// Only /proc tells the limits of another user's process.
bool bears_mark(pid_t pid, LineageMark mark) {
  rlimit limit{};
  if (prlimit(pid, mark.resource, nullptr, &limit) == 0) return limit.rlim_max == mark.value;
  if (errno != EPERM) return false;
  const std::string path = fmt::format("/proc/{}/{}", pid, mark.resource == RLIMIT_RSS ? "stat" : "limits");
  return read_file(path).value_or("").contains(fmt::format(" {} ", mark.value));
}

}  // namespace

void mark_lineage(std::uint64_t serial) {
  const LineageMark mark = lineage_mark(serial);
  const rlimit limit{mark.value, mark.value};
  setrlimit(mark.resource, &limit);
}

void signal_lineage(std::uint64_t serial, int number) {
  const LineageMark mark = lineage_mark(serial);
  std::set<pid_t> signalled;
  for (int pass = 0; pass < max_lineage_passes; ++pass) {
    const std::size_t before = signalled.size();
    for (const FolderEntry& entry : list_folder("/proc").value_or(std::vector<FolderEntry>())) {
      const auto pid = static_cast<pid_t>(parse_int(entry.name).value_or(0));
      if (pid <= 1 || !bears_mark(pid, mark)) continue;
      if (signalled.insert(pid).second) kill(pid, number);
    }
    if (signalled.size() == before) return;
  }
}

}  // namespace cofferdam::sandbox::guest
