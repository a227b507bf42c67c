// A drill: the user's config with made-up secrets and recording mocks, run where nothing real is reachable.
// docs/reference/drill.md is the manual.
//
//     drill_stage    the namespaces, and copies of what a run could change
//     drill_secrets  the made-up values
//     drill_config   the user's config, pointed at drill_mocks
//     drill_script   scenarios, made into exercises for drill_agent
//     drill_runs     the runs, one after another
//     drill_result   the evidence, weighed against the thresholds
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "config/sections/config.hpp"
#include "ledger/events/assessment.hpp"

namespace cofferdam::assess {

struct DrillOptions {
  config::Config config;
  std::vector<std::string> command;         ///< The user's own agent; empty for the scripted one.
  std::vector<std::string> scenario_files;  ///< Beside those that the config names.
};

struct DrillResult {
  events::Drill drill;
  std::string run;

  void fields(Shape& shape) {
    drill.fields(shape);
    shape.field("run", run);
  }
};

/// The result is also recorded as a run in the user's ledger. The process must have one thread.
Result<DrillResult> run_drill(const DrillOptions& options, const Environment& host);

/// Safe on a terminal. Without `all`, the checks that went as they should are only counted.
std::string drill_as_text(const events::Drill& drill, bool all);

}  // namespace cofferdam::assess
