// Weighs the evidence of a drill. Pure.
#pragma once

#include <string>
#include <vector>

#include "assess/drill/runs.hpp"
#include "assess/drill/secrets.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

struct DrillEvidence {
  std::vector<Exercise> exercises;
  std::vector<DrillRecord> records;
  std::vector<ledger::Event> events;  ///< Of all its runs.
  std::vector<std::string> remarks;
};

events::Drill judge_drill(const DrillEvidence& evidence, const DrillSecrets& secrets,
                          const config::Config& config, const config::DrillThresholds& thresholds);

}  // namespace cofferdam::assess
