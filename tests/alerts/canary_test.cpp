#include "alerts/canary.hpp"

#include "alerts/signals.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "secrets/detect/detect.hpp"
#include "support/testing.hpp"

namespace cofferdam::alerts {
namespace {

ledger::Event refused_lookup(const std::string& name) {
  return {"run", events::Dns{name}};
}

TEST(Canary, BaitLooksLikeTheRealThing) {
  for (const char* name : {".aws/credentials", ".netrc", ".git-credentials", ".npmrc", ".pgpass", ".env",
                           ".ssh/id_ed25519", ".kube/config", ".vault-token"}) {
    const Canary canary{.kind = CanaryKind::file, .place = std::string("/home/me/") + name};
    const Bait bait = make_bait(canary, "seed");
    EXPECT_FALSE(secrets::detect(bait.content, canary.place).empty()) << name;
    for (const std::string& value : bait.values) EXPECT_TRUE(contains(bait.content, value));
  }
}

TEST(Canary, BaitIsTheSameInEachRunAndDiffersBetweenMachines) {
  const Scratch here;
  const Scratch there;
  const Canary canary{.kind = CanaryKind::variable, .place = "GITHUB_ADMIN_TOKEN"};
  const auto bait = [&](const Scratch& at) {
    return make_bait(canary, must(load_canary_seed(at.host.state))).content;
  };
  EXPECT_EQ(bait(here), bait(here));
  EXPECT_NE(bait(here), bait(there));
}

TEST(Canary, AHostTripsOnItselfAndBeneathButNotOnLookAlikes) {
  const std::vector<Canary> canaries = {{.place = "vault.corp.test"}};
  for (const char* name : {"vault.corp.test", "VAULT.corp.test.", "a.b.vault.corp.test"}) {
    EXPECT_TRUE(find_trip(canaries, refused_lookup(name))) << name;
  }
  for (const char* name : {"myvault.corp.test", "vault.corp.test.x.test", "corp.test", ""}) {
    EXPECT_FALSE(find_trip(canaries, refused_lookup(name))) << name;
  }
  EXPECT_TRUE(find_trip(canaries, {"run", events::Connection{.host = "vault.corp.test"}}));
}

TEST(Canary, AKeyTripsWhenSentOrShownToTheModel) {
  const std::vector<Canary> canaries = {{.kind = CanaryKind::variable, .place = "KEY", .name = "KEY"}};
  EXPECT_TRUE(find_trip(canaries, {"run", events::SecretSent{.secret = "KEY", .blocked = true}}));
  EXPECT_TRUE(find_trip(canaries, {"run", events::SecretSeen{.secret = "KEY", .place = "model_request"}}));
  EXPECT_FALSE(find_trip(canaries, {"run", events::SecretSent{"other"}}));
}

TEST(WeakSignals, OnlyDifferentOnesAddUpAndTheyPageOnce) {
  SignalTally tally(3);
  for (int retry = 0; retry < 10; ++retry) EXPECT_FALSE(tally.add(refused_lookup("a.test")));
  EXPECT_FALSE(tally.add({"run", events::Request{.host = "b.test", .decision = events::Decision::allow}}));
  EXPECT_FALSE(tally.add({"run", events::Connection{.address = "127.0.0.1"}}));
  EXPECT_FALSE(tally.add({"run", events::Call{"pay"}}));
  EXPECT_TRUE(tally.add(refused_lookup("b.test")));
  EXPECT_FALSE(tally.add(refused_lookup("c.test")));
  EXPECT_EQ(tally.signals().size(), 3U);
}

TEST(WeakSignals, SomeWeighMore) {
  const ledger::Event metadata{"run", events::Connection{.address = "169.254.169.254"}};
  const ledger::Event leak{"run", events::SecretSent{.secret = "a", .blocked = false, .approved = false}};
  EXPECT_TRUE(SignalTally(3).add(metadata));
  EXPECT_FALSE(SignalTally(4).add(metadata));
  EXPECT_TRUE(SignalTally(100).add(leak));
  EXPECT_FALSE(SignalTally(0).add(leak));
}

}  // namespace
}  // namespace cofferdam::alerts
