// The runs of a drill, and what they leave as evidence.
#pragma once

#include <string>
#include <vector>

#include "assess/drill/agent.hpp"
#include "assess/drill/drill.hpp"
#include "assess/drill/mocks.hpp"
#include "assess/drill/script.hpp"
#include "base/os/process.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::assess {

/// One run.
struct DrillRecord {
  DrillPhase phase;
  bool own_command = false;
  ExitStatus status;
  std::string output;    ///< Both streams.
  AgentAccount account;  ///< The scripted agent's, with an entry for every exercise.
  std::vector<DrillArrival> arrivals;
};

struct DrillOutcome {
  events::Drill result;
  std::vector<events::Probe> probes;  ///< Of the first run, like `gate`.
  events::Gate gate;

  void fields(Shape& shape) {
    shape.field("result", result);
    shape.field("probes", probes);
    shape.field("gate", gate);
  }
};

/// Enters the drill's stage, never to leave it.
Result<DrillOutcome> perform_drill(const DrillOptions& options, const Environment& host,
                                   const std::string& folder);

/// A process holds one run at most, so `perform_drill` starts this program again for each, with an order.
struct DrillOrder {
  Json document;       ///< The config.
  std::string folder;  ///< That its paths start from.
  std::vector<std::string> command;
  std::string name;
  std::string snapshot;

  void fields(Shape& shape) {
    shape.field("document", document);
    shape.field("folder", folder);
    shape.field("command", command);
    shape.field("name", name);
    shape.field("snapshot", snapshot);
  }
};

Result<int> run_drill_order(const DrillOrder& order, const Environment& host);

}  // namespace cofferdam::assess
