// Credentials in reach: what a process inside a sandbox could read, worked out from its spec.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "gate/report.hpp"
#include "sandbox/plan/spec.hpp"
#include "secrets/scan/scan.hpp"

namespace cofferdam::gate {

/// A file or folder of the host's that shows inside.
struct ReachTree {
  std::string source;
  std::string target;
  sandbox::Purpose purpose;
  std::vector<std::string> covered;  ///< What other mounts and files hide, relative to it.
  bool writable = false;
};

/// Every mount but the system's and those that are hidden whole.
std::vector<ReachTree> trees_in_reach(const sandbox::Spec& spec);

/// Stands for a path in what is found in a job's `stdin`.
inline constexpr const char* standard_input_place = "stdin";

struct Reachable {
  secrets::Finding finding;  ///< With its path inside.
  std::string source;        ///< The file on the host. Empty for a variable or a file made for the run.
  bool in_kept_home = false;
  bool shows_source = false;   ///< Its path inside names another file on the host, so `source` is shown too.
  bool is_configured = false;  ///< Its file holds the value of one of the run's secrets.
  bool made_inside = false;    ///< See home.hpp.
  bool in_cache_layer = false;
  bool in_image = false;  ///< It has no `source`, since only root inside may be able to read it.

  [[nodiscard]] bool is_harmless() const { return finding.is_sample() || made_inside; }
  [[nodiscard]] bool is_variable() const { return finding.line == 0; }
  /// A variable, or a place where git keeps remotes or history: hiding a file is no mend for these.
  [[nodiscard]] bool can_be_hidden() const;
};

struct Reach {
  std::vector<Reachable> found;
  std::size_t variables = 0;
  std::size_t files = 0;
  std::size_t cached = 0;
  secrets::Skipped skipped;
  std::set<std::string> locked;  ///< Not searched for their modes, which the agent could change.
};

/// Searches the variables, the files made for the run and the trees, and marks the samples. Programs'
/// installations are large, so `options.known` and `options.refresh_cache` do not apply to them: neither a
/// token that changes often nor an edit of the config defeats their cache.
Result<Reach> search_reach(const sandbox::Spec& spec, const secrets::ScanOptions& options);
/// Reads the values of `found` again. One that has gone since the search is left out.
Result<std::vector<secrets::Detection>> values_in_reach(const sandbox::Spec& spec,
                                                        const std::vector<Reachable>& found,
                                                        const secrets::ScanOptions& options);

/// A line for each, up to a screenful.
std::string list_reachable(const std::vector<Reachable>& found);
/// Adds credentials.environment, credentials.files and credentials.git, which fail for those of `stopping`
/// and then name the three mends. `reach.found` are all that were found, whether they stop the run or not.
/// Also lists the samples, and the keys that were made inside.
void report_reach(const Reach& reach, const std::vector<Reachable>& stopping, Report& report);

}  // namespace cofferdam::gate
