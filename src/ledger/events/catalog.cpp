#include "ledger/events/catalog.hpp"

#include <algorithm>

#include "ledger/events/activity.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/assessment.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/campaign.hpp"
#include "ledger/events/engine.hpp"
#include "ledger/events/image.hpp"
#include "ledger/events/issuer.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/run.hpp"
#include "ledger/events/secret.hpp"
#include "ledger/events/signing.hpp"
#include "ledger/events/workspace.hpp"

namespace cofferdam::events {
namespace {

template <Kind T>
constexpr Declaration declare(std::string_view family) {
  const auto check = [](const Json& fields) {
    T event{};
    return Coder<T>::read(fields, event, {.ignore_unknown = true});
  };
  return {family, T::kind, T::meaning, check, describe_fields<T>};
}

constexpr std::string_view runs = "Runs and the gate";
constexpr std::string_view traffic = "Network";
constexpr std::string_view calls = "Calls, policy and approvals";
constexpr std::string_view credentials = "Secrets";
constexpr std::string_view leftovers = "Workspace, memory and snapshots";
constexpr std::string_view alarms = "Alerts";
constexpr std::string_view results = "Drills and measurements";

constexpr auto all_declarations = std::to_array<Declaration>({
    declare<RunStart>(runs),
    declare<ImageUsed>(runs),
    declare<Probe>(runs),
    declare<Gate>(runs),
    declare<GateChanged>(runs),
    declare<CommandStart>(runs),
    declare<CommandEnd>(runs),
    declare<ContainerStart>(runs),
    declare<EngineRefusal>(runs),
    declare<RunFreeze>(runs),
    declare<RunThaw>(runs),
    declare<RunStop>(runs),
    declare<RunSummary>(runs),
    declare<RunEnd>(runs),
    declare<ContainerStart>(runs),
    declare<EngineRefusal>(runs),
    declare<CampaignConfig>(runs),
    declare<LedgerLoss>(runs),
    declare<Dns>(traffic),
    declare<Connection>(traffic),
    declare<Request>(traffic),
    declare<Response>(traffic),
    declare<Sink>(traffic),
    declare<RouteUninspected>(traffic),
    declare<PortPublished>(traffic),
    declare<RouteProbed>(traffic),
    declare<ConfigSaved>(traffic),
    declare<ModelUsage>(traffic),
    declare<Call>(calls),
    declare<CallResult>(calls),
    declare<MessageRefused>(calls),
    declare<ToolHeld>(calls),
    declare<Taint>(calls),
    declare<Policy>(calls),
    declare<Routes>(calls),
    declare<PolicyRefused>(calls),
    declare<ApprovalAsked>(calls),
    declare<ApprovalAnswered>(calls),
    declare<PlannerFailed>(calls),
    declare<SecretDeclared>(credentials),
    declare<SecretReadable>(credentials),
    declare<SecretSeen>(credentials),
    declare<SecretSent>(credentials),
    declare<SecretUsed>(credentials),
    declare<SecretScrubbed>(credentials),
    declare<SecretStored>(credentials),
    declare<SecretCoverage>(credentials),
    declare<SecretRefreshed>(credentials),
    declare<SecretRevoked>(credentials),
    declare<SecretRevokedAtIssuer>(credentials),
    declare<SecretRestored>(credentials),
    declare<SecretStale>(credentials),
    declare<GitSigned>(credentials),
    declare<GitUnsigned>(credentials),
    declare<WorkspaceHeld>(leftovers),
    declare<WorkspaceApplied>(leftovers),
    declare<WorkspaceConflict>(leftovers),
    declare<WorkspaceDiscarded>(leftovers),
    declare<WorkspaceUndone>(leftovers),
    declare<WorkspaceUnexamined>(leftovers),
    declare<MemoryLabelled>(leftovers),
    declare<MemoryWithheld>(leftovers),
    declare<MemoryTrusted>(leftovers),
    declare<MemoryDropped>(leftovers),
    declare<SnapshotSaved>(leftovers),
    declare<SnapshotImported>(leftovers),
    declare<SnapshotExported>(leftovers),
    declare<SnapshotDeleted>(leftovers),
    declare<SnapshotExpired>(leftovers),
    declare<SnapshotRestored>(leftovers),
    declare<Canary>(alarms),
    declare<AlertRaised>(alarms),
    declare<AlertDelivered>(alarms),
    declare<AlertFailed>(alarms),
    declare<AlertEscalated>(alarms),
    declare<AlertAcknowledged>(alarms),
    declare<Drill>(results),
    declare<Measure>(results),
});

}  // namespace

std::span<const Declaration> declarations() {
  return all_declarations;
}

const Declaration* find_declaration(std::string_view kind) {
  const auto* found = std::ranges::find(all_declarations, kind, &Declaration::kind);
  return found == all_declarations.end() ? nullptr : found;
}

}  // namespace cofferdam::events
