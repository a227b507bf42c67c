// The runs of a drill, and what they leave as evidence.
#pragma once

#include <string>
#include <vector>

#include "assess/drill.hpp"
#include "assess/drill_mocks.hpp"
#include "assess/drill_script.hpp"
#include "base/process.hpp"

namespace cofferdam::assess {

/// One run.
struct DrillRecord {
  DrillPhase phase;
  bool own_command = false;
  ExitStatus status;
  std::string output;  ///< Both streams.
  Json account;        ///< The scripted agent's, with an entry for every exercise.
  std::vector<DrillArrival> arrivals;
};

/// Enters the drill's stage, never to leave it, and gives `{result, gate: [{kind, fields}]}`.
Result<Json> perform_drill(const DrillOptions& options, const Environment& host, const std::string& folder);

/// A process holds one run at most, so `perform_drill` starts this program again for each, with an order.
Result<int> run_drill_order(const Json& order, const Environment& host);

}  // namespace cofferdam::assess
