// Probes of the kernel layers, of what the host keeps to itself, and of the limits. The same observations are
// made on the host and inside: the host's are the control, which shows that each would notice.
#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/json.hpp"
#include "gate/report.hpp"
#include "sandbox/sandbox.hpp"
#include "sandbox/spec.hpp"

namespace cofferdam::gate {

/// Reads what any process may read of itself. Harmless anywhere. The request is `{paths, abstract_socket}`,
/// in hex: paths whose identity is wanted, and a socket to connect to.
Json observe_surroundings(const Json& request);
/// Runs inside: `observe_surroundings`, and then attempts at what the layers should refuse.
Json observe_confinement(const Json& request);

/// The request for both.
Json confinement_request(const sandbox::Spec& spec, const sandbox::Applied& applied, const Environment& host,
                         const std::string& abstract_socket);

struct ConfinementEvidence {
  const sandbox::Spec& spec;
  const sandbox::Applied& applied;
  Json request;
  Json outside;
  Json inside;
};

void judge_confinement(const ConfinementEvidence& evidence, Report& report);

}  // namespace cofferdam::gate
