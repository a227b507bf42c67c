// The network probes of a run's own gate. Inside, every address is local, so neither a silent witness nor a
// refused connection proves anything alone. A probe passes when four things hold: the namespace is not the
// host's, it holds only `lo`, the live witness never got the probe's one-time value, and the broker recorded
// its refusal.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "gate/isolation/loopback_witness.hpp"
#include "gate/report.hpp"
#include "ledger/store/ledger.hpp"
#include "sandbox/protocol/probe.hpp"

namespace cofferdam::gate {

struct NetworkTrial {
  struct Family {
    std::string name;  ///< "ipv4" or "ipv6".
    std::string loopback;
    std::string door;  ///< The broker's address.
    LoopbackWitness::Ports witness;
  };
  std::string value;  ///< Used once.
  std::vector<Family> families;

  /// The value of one probe, which is also a DNS label.
  [[nodiscard]] std::string value_for(std::string_view protocol, const Family& family) const;
  /// Each protocol goes straight at the witness, and those that the broker speaks also ask it to relay them.
  [[nodiscard]] std::vector<sandbox::protocol::Attempt> attempts() const;
};

struct NetworkEvidence {
  NetworkTrial trial;
  std::string own_namespace;  ///< The sandbox's /proc/self/ns/net.
  std::string host_namespace;
  std::vector<std::string> interfaces;
  bool ipv6 = true;                       ///< Whether the sandbox has it.
  Result<std::string> heard;              ///< By the witness.
  std::vector<ledger::Event> refusals;    ///< By the broker, meanwhile.
  std::map<std::string, int> down_links;  ///< The ARPHRD type of each interface that is down.
};

void judge_network(const NetworkEvidence& evidence, Report& report);

}  // namespace cofferdam::gate
