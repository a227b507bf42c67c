// The network probes of a run's own gate. Inside, every address is local, so neither a silent witness nor a
// refused connection proves anything alone. A probe passes when four things hold: the namespace is not the
// host's, it holds only `lo`, the live witness never got the probe's one-time value, and the broker recorded
// its refusal.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "gate/report.hpp"
#include "ledger/ledger.hpp"

namespace cofferdam::gate {

/// Runs inside. The request is `{value, ports, door: {ipv4, ipv6}}`: the one-time value, the witness's ports
/// and the broker's addresses.
Json attempt_escapes(const Json& request);

/// The one-time value of one probe, which is also a DNS label.
std::string probe_value(const Json& request, std::string_view protocol, std::string_view family);

struct NetworkEvidence {
  Json request;
  Json inside;                          ///< What `attempt_escapes` returned.
  std::string host_namespace;           ///< The supervisor's /proc/self/ns/net.
  Result<std::string> heard;            ///< By the witness.
  std::vector<ledger::Event> refusals;  ///< By the broker, meanwhile.
};

void judge_network(const NetworkEvidence& evidence, Report& report);

}  // namespace cofferdam::gate
