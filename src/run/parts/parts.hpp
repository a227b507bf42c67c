// The parts of a run. Each is given the others that it needs; `make_parts` has the order in which they act.
#pragma once

#include <memory>
#include <vector>

#include "run/context/context.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

class AlarmPart;
class AuthorityPart;
class ChangePart;
class ImagePart;
class NetworkPart;
class RefusalsPart;
class RouteGatePart;
class SecretsPart;
class WorkspacePart;

struct Parts {
  std::vector<std::unique_ptr<Part>> in_order;
  AuthorityPart* authority = nullptr;  ///< One of them.
};

Parts make_parts(Context& context);

/// The host's /etc and /sys, and the layers over its caches.
std::unique_ptr<Part> make_machine_part(Context& context);
/// The workspace, the home, memory files, and what becomes of changes at the end.
std::unique_ptr<WorkspacePart> make_workspace_part(Context& context, SecretsPart& secrets, ImagePart& image);
/// The image, its writable root and its volumes.
std::unique_ptr<ImagePart> make_image_part(Context& context);
/// Keeps git from taking hidden files and other worktrees for deleted. It plans after all that hides files.
std::unique_ptr<Part> make_unseen_part(Context& context, WorkspacePart& workspace);
/// Keeps and names what the run writes outside its workspace.
std::unique_ptr<Part> make_strays_part(Context& context, WorkspacePart& workspace);
/// Secrets: placeholders inside, values outside, refresh and revocation; and the agents' own settings.
std::unique_ptr<SecretsPart> make_secrets_part(Context& context);
/// The live policy: updates, approvals and taint.
std::unique_ptr<AuthorityPart> make_authority_part(Context& context, NetworkPart& network);
/// Canaries, and the alerts that events raise.
std::unique_ptr<AlarmPart> make_alarm_part(Context& context, SecretsPart& secrets, NetworkPart& network,
                                           ChangePart& change);
/// The broker, its listeners and published ports.
std::unique_ptr<NetworkPart> make_network_part(Context& context, SecretsPart& secrets);
/// Tool servers and the gateway in front of them.
std::unique_ptr<Part> make_tools_part(Context& context, SecretsPart& secrets, AuthorityPart& authority);
/// Probes of the kernel layers, the host's resources and the network.
std::unique_ptr<Part> make_isolation_part(Context& context, RouteGatePart& routes);
/// Probes of each allowed route, and the list of ways out.
std::unique_ptr<RouteGatePart> make_route_gate_part(Context& context, NetworkPart& network,
                                                    SecretsPart& secrets, ChangePart& change);
/// The search for credentials in reach.
std::unique_ptr<Part> make_reach_part(Context& context, SecretsPart& secrets, AlarmPart& alarm,
                                      ChangePart& change, const ImagePart& image);
/// The fingerprint, and what has changed since the last pass.
std::unique_ptr<ChangePart> make_change_part(Context& context);
/// The proof that alerts arrive. It is the last probe, so it also remembers a setup that has passed.
std::unique_ptr<Part> make_alert_proof_part(Context& context, AlarmPart& alarm, ChangePart& change);
/// Evidence for the four claims.
std::unique_ptr<Part> make_evidence_part(Context& context, SecretsPart& secrets, NetworkPart& network);
/// Signs commits outside the sandbox. It plans after all that mounts what the run can change.
std::unique_ptr<Part> make_signer_part(Context& context);
/// Warns when an organisation's settings displace the hook.
std::unique_ptr<Part> make_managed_settings_part(Context& context);
/// What was refused, and the config that would allow it.
std::unique_ptr<RefusalsPart> make_refusals_part(Context& context);
/// Grants routes and ports during the run. It acts before the authority and the network, and so ends after
/// them.
std::unique_ptr<Part> make_allow_part(Context& context, NetworkPart& network, AuthorityPart& authority,
                                      RefusalsPart& refusals);
/// Sums up what the run did. It acts first, and so ends last.
std::unique_ptr<Part> make_activity_part(Context& context);

/// A container's line to its engine: its peers, and what the sandbox that started it has lent.
std::unique_ptr<Part> make_container_part(Context& context, NetworkPart& network);
/// The engine of a sandbox with `[engine] inside`. It finishes before the workspace does.
std::unique_ptr<Part> make_engine_part(Context& context, NetworkPart& network, AuthorityPart& authority);

}  // namespace cofferdam::run
