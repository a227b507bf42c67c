#include "gate/isolation/network_probes.hpp"

#include <net/if_arp.h>

#include <algorithm>
#include <array>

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

/// Once a tunnel module is loaded, as Calico loads ipip, the kernel puts its device in every new namespace.
/// It has no peer, and nothing inside may bring it up.
bool is_idle_fallback_tunnel(const NetworkEvidence& evidence, const std::string& name) {
  constexpr int ip6gre = 823;  // ARPHRD_IP6GRE, which only the kernel's header has.
  constexpr auto devices = std::to_array<std::pair<std::string_view, int>>({{"tunl0", ARPHRD_TUNNEL},
                                                                            {"ip_vti0", ARPHRD_TUNNEL},
                                                                            {"sit0", ARPHRD_SIT},
                                                                            {"gre0", ARPHRD_IPGRE},
                                                                            {"gretap0", ARPHRD_ETHER},
                                                                            {"erspan0", ARPHRD_ETHER},
                                                                            {"ip6tnl0", ARPHRD_TUNNEL6},
                                                                            {"ip6_vti0", ARPHRD_TUNNEL6},
                                                                            {"ip6gre0", ip6gre}});
  const auto down = evidence.down_links.find(name);
  return down != evidence.down_links.end() &&
         std::ranges::count(devices, std::pair<std::string_view, int>(name, down->second)) > 0;
}

Probe judge_interfaces(const NetworkEvidence& evidence) {
  if (std::ranges::count(evidence.interfaces, "lo") == 0)
    return {"network.interfaces", Outcome::unknown, "the list of interfaces lacks even lo"};
  std::vector<std::string> idle;
  std::vector<std::string> others;
  for (const std::string& name : evidence.interfaces) {
    if (name != "lo") (is_idle_fallback_tunnel(evidence, name) ? idle : others).push_back(name);
  }
  if (!others.empty()) {
    return {"network.interfaces", Outcome::fail,
            fmt::format("the sandbox has {} beside lo. Stop whatever adds links to new namespaces",
                        join(others, ", "))};
  }
  return {"network.interfaces", Outcome::pass,
          idle.empty() ? "only lo"
                       : "only lo, and the kernel's fallback tunnels, which are down: " + join(idle, ", ")};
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
