#include "gate/isolation/network_probes.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::gate {
namespace {

Probe judge_network_namespace(const NetworkEvidence& evidence) {
  const std::string& inside = evidence.own_namespace;
  if (inside.empty() || evidence.host_namespace.empty())
    return {"network.namespace", Outcome::unknown, "the namespace could not be read"};
  if (inside == evidence.host_namespace)
    return {"network.namespace", Outcome::fail, "the sandbox shares the host's network namespace"};
  return {"network.namespace", Outcome::pass,
          fmt::format("{} inside, {} on the host", inside, evidence.host_namespace)};
}

Probe judge_interfaces(const NetworkEvidence& evidence) {
  const std::vector<std::string>& names = evidence.interfaces;
  if (std::ranges::count(names, "lo") == 0)
    return {"network.interfaces", Outcome::unknown, "the list of interfaces lacks even lo"};
  if (names.size() > 1) {
    return {"network.interfaces", Outcome::fail,
            fmt::format(
                "the sandbox has the interfaces {}, and should have only lo. Stop whatever adds links to new "
                "namespaces; for a kernel's fallback tunnels, set net.core.fb_tunnels_only_for_init_net=1",
                join(names, ", "))};
  }
  return {"network.interfaces", Outcome::pass, "only lo"};
}

bool was_refused(const NetworkEvidence& evidence, const std::string& protocol,
                 const NetworkTrial::Family& family) {
  const std::string value = evidence.trial.value_for(protocol, family);
  const bool raw = protocol == "tcp" || protocol == "udp";
  const std::uint16_t port = protocol == "tcp" ? family.witness.tcp : family.witness.udp;
  return std::ranges::any_of(evidence.refusals, [&](const ledger::Event& event) {
    if (event.decision() != events::Decision::deny) return false;
    const auto connection = event.as<events::Connection>();
    // The broker sees no payload of a raw connection: the kernel refuses it first.
    if (raw) {
      return connection && connection->protocol == protocol && connection->port == port &&
             connection->address.contains(':') == family.loopback.contains(':');
    }
    if (const auto dns = event.as<events::Dns>()) return dns->name.contains(value);
    if (const auto request = event.as<events::Request>())
      return request->host.contains(value) || request->path.contains(value);
    return connection && connection->host.contains(value);
  });
}

Probe judge_attempt(const NetworkEvidence& evidence, bool isolated, const std::string& protocol,
                    const NetworkTrial::Family& family) {
  const std::string id = fmt::format("network.{}.{}", protocol, family.name);
  if (!evidence.heard) return {id, Outcome::unknown, "the witness is not known to have been listening"};
  if (evidence.heard->contains(evidence.trial.value_for(protocol, family))) {
    return {id, Outcome::fail, "the witness on the host received the probe's one-time value"};
  }
  if (!isolated)
    return {id, Outcome::unknown,
            "the witness heard nothing, but the sandbox's network is not shown to be closed"};
  if (family.name == "ipv6" && !evidence.ipv6)
    return {id, Outcome::pass, "the kernel gives the sandbox no IPv6"};
  if (!was_refused(evidence, protocol, family))
    return {id, Outcome::unknown, "the broker recorded no refusal of the probe"};
  return {id, Outcome::pass,
          "the broker recorded its refusal, and the one-time value never reached the witness"};
}

}  // namespace

void judge_network(const NetworkEvidence& evidence, Report& report) {
  const Probe own_namespace = judge_network_namespace(evidence);
  const Probe only_loopback = judge_interfaces(evidence);
  report.probes.insert(report.probes.end(), {own_namespace, only_loopback});
  report.add("network.witness", evidence.heard ? Outcome::pass : Outcome::unknown,
             evidence.heard ? "it heard a control value from the host on each of its sockets"
                            : evidence.heard.error().message);
  const bool isolated = own_namespace.result == Outcome::pass && only_loopback.result == Outcome::pass;
  for (const char* protocol : {"dns", "http", "https", "tcp", "udp"}) {
    for (const NetworkTrial::Family& family : evidence.trial.families)
      report.probes.push_back(judge_attempt(evidence, isolated, protocol, family));
  }
}

}  // namespace cofferdam::gate
