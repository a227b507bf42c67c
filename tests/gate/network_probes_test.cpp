#include "gate/network_probes.hpp"

#include <algorithm>

#include "gate/loopback_witness.hpp"
#include "support/testing.hpp"

namespace cofferdam::gate {
namespace {

NetworkEvidence sound_network() {
  NetworkEvidence evidence{
      json(R"({"value":"v","ports":{"ipv4":{"tcp":1,"udp":2},"ipv6":{"tcp":3,"udp":4}}})"),
      json(R"({"namespace":"net:[2]","interfaces":["lo"],"ipv6":true})"), "net:[1]", ""};
  for (const auto& [family, address] : {std::pair("ipv4", "127.0.0.1"), std::pair("ipv6", "::1")}) {
    for (const char* protocol : {"dns", "http", "https", "tcp", "udp"}) {
      const Json& port = evidence.request["ports"][family][protocol];
      Json fields = port.is_null()
                        ? Json::object({{"name", probe_value(evidence.request, protocol, family)}})
                        : Json::object({{"protocol", protocol}, {"address", address}, {"port", port}});
      evidence.refusals.push_back({"", "connection", fields.set("decision", "deny")});
    }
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
  linked.inside.find("interfaces")->push("eth0");
  EXPECT_EQ(network_verdict(linked), Outcome::fail);
  NetworkEvidence leaked = sound_network();
  leaked.heard = "..udp-ipv6-v..";
  EXPECT_EQ(network_verdict(leaked), Outcome::fail);
  for (std::size_t missing = 0; missing < 10; ++missing) {
    NetworkEvidence unrecorded = sound_network();
    unrecorded.refusals[missing].fields.set("decision", "allow");
    EXPECT_EQ(network_verdict(unrecorded), Outcome::unknown) << missing;
  }
}

TEST(NetworkProbes, NoAnswerIsNoPass) {
  NetworkEvidence dead_witness = sound_network();
  dead_witness.heard = fail("dead");
  EXPECT_EQ(network_verdict(dead_witness), Outcome::unknown);
  NetworkEvidence silent_probe = sound_network();
  silent_probe.inside = Json();
  EXPECT_EQ(network_verdict(silent_probe), Outcome::unknown);
  Report no_network_probes;
  no_network_probes.add("layer.seccomp", Outcome::pass, "");
  EXPECT_FALSE(no_network_probes.ok());
}

TEST(LoopbackWitness, HearsWhatIsSentAndNothingElse) {
  LoopbackWitness witness = must(LoopbackWitness::open());
  EXPECT_EQ(must(witness.listen()), "");
  const auto port = static_cast<std::uint16_t>(witness.ports()["ipv4"]["tcp"].to_double());
  must(write_all(must(connect_to(HostPort{"127.0.0.1", port}, Millis(5000))).get(), "leak"));
  EXPECT_EQ(must(witness.listen()), "leak");
}

}  // namespace
}  // namespace cofferdam::gate
