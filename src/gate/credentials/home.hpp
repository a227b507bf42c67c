// Tells what a run made in a kept home from what was brought there. Only runs write in a kept home while they
// last, and nobody can set a ctime: so a file that has not changed since the last run ended is a run's.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gate/credentials/reach.hpp"

namespace cofferdam::gate {

/// Kept beside the home, so that it goes when the home does. The caller holds the home's lock.
class HomeHistory {
 public:
  /// With no record, or a damaged one, all that the home holds is taken for a run's.
  static HomeHistory load(const std::string& home);

  /// The home has just been filled from a snapshot. What a foreign one holds was not made here.
  Status note_restored(const std::vector<Reachable>& found, bool foreign);
  /// Sets `made_inside`.
  void mark(std::vector<Reachable>& found) const;
  /// A run starts with `found` in reach. A copy that it makes of one of those is not its own.
  Status begin_run(const std::vector<Reachable>& found);
  Status end_run();

  void fields(Shape& shape);

 private:
  [[nodiscard]] Status save() const;

  std::string path_;
  int version_ = 1;
  std::optional<std::int64_t>
      idle_since_;                 ///< In nanoseconds. Nothing during a run, or after one was killed.
  std::set<std::string> brought_;  ///< Fingerprints.
};

}  // namespace cofferdam::gate
