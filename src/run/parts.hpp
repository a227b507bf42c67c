// The parts of a run, in the order in which they act.
#pragma once

#include <memory>

#include "run/context.hpp"
#include "run/part.hpp"

namespace cofferdam::run {

/// The workspace, the home, memory files, and what becomes of changes at the end.
std::unique_ptr<Part> make_workspace_part(Context& context);
/// Secrets: placeholders inside, values outside, refresh and revocation; and the agents' own settings.
std::unique_ptr<Part> make_secrets_part(Context& context);
/// The live policy: updates, approvals and taint.
std::unique_ptr<Part> make_authority_part(Context& context);
/// Canaries, and the alerts that events raise.
std::unique_ptr<Part> make_alarm_part(Context& context);
/// The broker, its listeners and published ports.
std::unique_ptr<Part> make_network_part(Context& context);
/// Tool servers and the gateway in front of them.
std::unique_ptr<Part> make_tools_part(Context& context);
/// Probes of the kernel layers, the host's resources and the network.
std::unique_ptr<Part> make_isolation_part(Context& context);
/// Probes of each allowed route, and the list of ways out.
std::unique_ptr<Part> make_route_gate_part(Context& context);
/// The search for credentials in reach.
std::unique_ptr<Part> make_reach_part(Context& context);
/// The fingerprint, and the proof that alerts arrive.
std::unique_ptr<Part> make_change_part(Context& context);
/// Evidence for the four claims.
std::unique_ptr<Part> make_evidence_part(Context& context);
/// What was refused, and the config that would allow it.
std::unique_ptr<Part> make_refusals_part(Context& context);

}  // namespace cofferdam::run
