#include "gate/isolation/network_probes.hpp"

#include <net/if_arp.h>

#include <algorithm>

#include "gate/isolation/loopback_witness.hpp"
#include "ledger/events/network.hpp"
#include "support/testing.hpp"

namespace cofferdam::gate {
namespace {

NetworkEvidence sound_network() {
  NetworkEvidence evidence{{"v", {{"ipv4", "127.0.0.1", "", {1, 2}}, {"ipv6", "::1", "", {3, 4}}}},
                           "net:[2]",
                           "net:[1]",
                           {"lo"},
                           true,
                           ""};
  for (const NetworkTrial::Family& family : evidence.trial.families) {
    const auto value = [&](const char* protocol) { return evidence.trial.value_for(protocol, family); };
    evidence.refusals.emplace_back("", events::Dns{value("dns")});
    evidence.refusals.emplace_back("", events::Request{.path = value("http")});
    evidence.refusals.emplace_back("", events::Connection{.host = value("https")});
    for (const auto& [protocol, port] : {std::pair("tcp", family.witness.tcp), {"udp", family.witness.udp}})
      evidence.refusals.emplace_back("", events::Connection{protocol, family.loopback, port});
  }
  return evidence;
}

Outcome network_verdict(const NetworkEvidence& evidence) {
  Report report;
  judge_network(evidence, report);
  return report.verdict();
}

TEST(NetworkProbes, EachOfTheFourConditionsIsNeeded) {
  EXPECT_EQ(network_verdict(sound_network()), Outcome::pass);
  NetworkEvidence shared = sound_network();
  shared.host_namespace = "net:[2]";
  EXPECT_EQ(network_verdict(shared), Outcome::fail);
  NetworkEvidence linked = sound_network();
  linked.interfaces.emplace_back("eth0");
  EXPECT_EQ(network_verdict(linked), Outcome::fail);
  NetworkEvidence leaked = sound_network();
  leaked.heard = "..udp-ipv6-v..";
  EXPECT_EQ(network_verdict(leaked), Outcome::fail);
  for (std::size_t missing = 0; missing < 10; ++missing) {
    NetworkEvidence unrecorded = sound_network();
    ledger::Event& refusal = unrecorded.refusals[missing];
    refusal = {"", events::Entry::read(refusal.kind(), Json(refusal.fields()).set("decision", "allow"))};
    EXPECT_EQ(network_verdict(unrecorded), Outcome::unknown) << missing;
  }
}

TEST(NetworkProbes, OnlyAFallbackTunnelThatIsDownIsLetPass) {
  const auto with_link = [](const std::string& name, std::optional<int> type_if_down) {
    NetworkEvidence evidence = sound_network();
    evidence.interfaces.push_back(name);
    if (type_if_down) evidence.down_links[name] = *type_if_down;
    return network_verdict(evidence);
  };
  EXPECT_EQ(with_link("tunl0", ARPHRD_TUNNEL), Outcome::pass);
  EXPECT_EQ(with_link("sit0", ARPHRD_SIT), Outcome::pass);
  EXPECT_EQ(with_link("tunl0", std::nullopt), Outcome::fail);
  EXPECT_EQ(with_link("tunl0", ARPHRD_ETHER), Outcome::fail);
  EXPECT_EQ(with_link("tunl1", ARPHRD_TUNNEL), Outcome::fail);
}

TEST(NetworkProbes, NoAnswerIsNoPass) {
  NetworkEvidence dead_witness = sound_network();
  dead_witness.heard = fail("dead");
  EXPECT_EQ(network_verdict(dead_witness), Outcome::unknown);
  NetworkEvidence silent_probe = sound_network();
  silent_probe.own_namespace.clear();
  silent_probe.interfaces.clear();
  EXPECT_EQ(network_verdict(silent_probe), Outcome::unknown);
  Report no_network_probes;
  no_network_probes.add("layer.seccomp", Outcome::pass, "");
  EXPECT_FALSE(no_network_probes.ok());
}

TEST(LoopbackWitness, HearsWhatIsSentAndNothingElse) {
  LoopbackWitness witness = must(LoopbackWitness::open());
  EXPECT_EQ(must(witness.listen()), "");
  const std::uint16_t port = witness.ports(AF_INET).tcp;
  must(write_all(must(net::connect_to(net::HostPort{"127.0.0.1", port}, Millis(5000))).get(), "leak"));
  EXPECT_EQ(must(witness.listen()), "leak");
}

}  // namespace
}  // namespace cofferdam::gate
