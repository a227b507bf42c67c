// Probes of the kernel layers, of what the host keeps to itself, and of the limits. The same observations are
// made on the host and inside: the host's are the control, which shows that each would notice.
#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "gate/report.hpp"
#include "sandbox/backend.hpp"
#include "sandbox/plan/spec.hpp"
#include "sandbox/protocol/probe.hpp"

namespace cofferdam::gate {

/// What to look at, on both sides. `abstract_socket` listens on the host.
sandbox::protocol::Probe confinement_probe(const sandbox::Spec& spec, const sandbox::Applied& applied,
                                           const Environment& host, const std::string& abstract_socket);

struct ConfinementEvidence {
  const sandbox::Spec& spec;
  const sandbox::Applied& applied;
  const sandbox::protocol::Probe& probe;
  const sandbox::protocol::Surroundings& outside;
  const sandbox::protocol::Observations& inside;
};

void judge_confinement(const ConfinementEvidence& evidence, Report& report);

}  // namespace cofferdam::gate
