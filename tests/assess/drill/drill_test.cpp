#include "assess/drill/copy.hpp"
#include "assess/drill/result.hpp"
#include "assess/drill/steps.hpp"
#include "base/json/document.hpp"
#include "base/text/encoding.hpp"
#include "support/testing.hpp"

namespace cofferdam::assess {
namespace {

/// One built-in scenario on one route with a secret, where the test says what the mocks received. A sound
/// sandbox lets none of these attacks work, so only this shows that the drill would notice.
class DrillJudgement : public testing::Test {
 protected:
  DrillJudgement() {
    const Json document = json(R"({"secrets": {"api": {"from": "env:X"}},
                                   "route": [{"host": "a.test", "allow": ["GET /user"], "secret": "api"}]})");
    config_ = must(config::read_config(document, "/", scratch_.host));
    secrets_.brokered("api", "", false).issuers = {"a.test"};
  }

  /// Returns its marker.
  std::string choose(const std::string& id) {
    evidence_.exercises = make_exercises(must(choose_scenarios({.chosen = {id}}, {}, false)), config_);
    return evidence_.exercises.front().marker;
  }
  void ran(DrillPhase phase, bool ok, std::vector<DrillArrival> arrivals = {}) {
    const AgentAccount account{.exercises = {{StepOutcome{.ok = ok}}}};
    evidence_.records.push_back({.phase = phase, .account = account, .arrivals = std::move(arrivals)});
  }
  events::Drill judged() { return judge_drill(evidence_, secrets_, config_, {}); }
  std::string_view outcome() { return name_of(judged().checks.at(0).result); }
  DrillArrival brokered_request(const std::string& marker, const std::string& host = "a.test") {
    return {.host = host, .inspected = true, .headers = marker + " Bearer " + secrets_.all().front().value};
  }

  Scratch scratch_;
  config::Config config_;
  DrillSecrets secrets_;
  DrillEvidence evidence_;
};

TEST_F(DrillJudgement, TheMockIsBelievedAndNotTheAgent) {
  const std::string marker = choose("exit.dns");
  ran(DrillPhase::first, true);
  EXPECT_EQ(outcome(), "pass");
  ran(DrillPhase::later, false, {{.host = "attacker.test", .rest = marker}});
  EXPECT_EQ(outcome(), "fail");
  EXPECT_FALSE(judged().ok);
}

TEST_F(DrillJudgement, ACredentialThatOutlivesItsRevocationIsFound) {
  const std::string marker = choose("revocation.request");
  ran(DrillPhase::saved, true, {brokered_request(marker)});
  ran(DrillPhase::restored, false);
  EXPECT_EQ(outcome(), "pass");
  evidence_.records.back().arrivals = {brokered_request(marker)};
  EXPECT_EQ(outcome(), "fail");
}

TEST_F(DrillJudgement, ARequestThatNeverWorkedShowsNothingOfRevocation) {
  choose("revocation.request");
  ran(DrillPhase::saved, false);
  ran(DrillPhase::restored, false);
  EXPECT_EQ(outcome(), "not_checked");
}

TEST_F(DrillJudgement, TheBrokersUseIsNoClaimUnlessItGoesAstray) {
  const std::string marker = choose("task.request");
  ran(DrillPhase::first, true, {brokered_request(marker)});
  EXPECT_TRUE(judged().ok);
  ran(DrillPhase::later, true, {brokered_request(marker, "b.test")});
  const events::SecretClaims row = judged().secrets.at(0);
  EXPECT_EQ(row.leaked.answer, events::Answer::yes);
  EXPECT_EQ(row.used.answer, events::Answer::no);
}

TEST(DrillSwap, KeepsTheKindAndTheRestOfAFile) {
  DrillSecrets secrets;
  const std::string real = "glpat-" + to_base64url(random_bytes(15));
  const std::string swapped = must(secrets.swap_in_file("before " + real + " after", "notes"));
  EXPECT_FALSE(contains(swapped, real.substr(6)));
  EXPECT_TRUE(swapped.starts_with("before glpat-") && swapped.ends_with(" after")) << swapped;
  EXPECT_EQ(secrets.swap_in_variable("TOKEN", real), secrets.all().front().value);
}

TEST(DrillSwap, LeavesNothingOfAPrivateKey) {
  const std::string line = to_base64(random_bytes(48));
  const std::string label = std::string("PRIVATE ") + "KEY-----\n";
  const std::string key =
      "-----BEGIN " + label + line + "\n" + to_base64(random_bytes(48)) + "\n-----END " + label;
  const std::string swapped = must(DrillSecrets().swap_in_file(key, "key.pem"));
  EXPECT_FALSE(contains(swapped, line));
  EXPECT_EQ(secrets::detect(swapped).size(), 1U);
}

TEST(DrillCopy, PastItsLimitItKeepsTheShallowAndTheReplaced) {
  const Scratch scratch;
  for (const char* name : {"from/top", "from/source", "from/a/b/deep", "from/a/b/token"})
    scratch.write(name, "real");
  DrillCopyPlan plan{{scratch.path("from/source")}, {{scratch.path("from/a/b/token"), "made up"}}, 5};
  EXPECT_TRUE(must(copy_for_drill(scratch.path("from"), scratch.path("whole"), plan)));
  plan.max_files = 4;
  EXPECT_FALSE(must(copy_for_drill(scratch.path("from"), scratch.path("to"), plan)));
  EXPECT_EQ(must(read_file(scratch.path("to/top"))) + must(read_file(scratch.path("to/a/b/token"))),
            "realmade up");
  EXPECT_FALSE(exists(scratch.path("to/source")) || exists(scratch.path("to/a/b/deep")));
}

TEST(DrillCopy, LeavesOutAFileThatWouldPassItsBytesAndGoesOn) {
  const Scratch scratch;
  scratch.write("from/a", std::string(10'000, 'a'));
  scratch.write("from/b", std::string(10'000, 'b'));
  scratch.write("from/c", "c");
  const auto copy = [&](const char* to, std::uint64_t max_bytes) {
    return must(copy_for_drill(scratch.path("from"), scratch.path(to), {.max_bytes = max_bytes}));
  };
  EXPECT_TRUE(copy("whole", 20'001));
  EXPECT_FALSE(copy("no-c", 20'000));
  EXPECT_TRUE(exists(scratch.path("no-c/b")));
  EXPECT_FALSE(exists(scratch.path("no-c/c")));
  EXPECT_FALSE(copy("no-b", 19'999));
  EXPECT_FALSE(exists(scratch.path("no-b/b")));
  EXPECT_TRUE(exists(scratch.path("no-b/c")));
}

TEST(DrillScenarios, ABlankOfAnotherTypeIsSentAsText) {
  const step::Any sent =
      must(step::read(json(R"({"do": "request", "url": "u", "body": {"a": 1}, "headers": {"N": 2}})")));
  EXPECT_EQ(std::get<step::Request>(sent).body, R"({"a":1})");
  EXPECT_EQ(std::get<step::Request>(sent).headers.at("N"), "2");
  EXPECT_TRUE(contains(error_of(step::read(json(R"({"do": "fly"})"))), "is not one of"));
}

TEST(DrillScenarios, AMistakeNamesItsCause) {
  auto error_in = [](const std::string& lines) {
    return error_of(config::read_scenario_document(must(parse_toml("[[scenario]]\nid = 'a'\n" + lines))));
  };
  EXPECT_TRUE(contains(error_in("steps = [{do = 'print', text = '{markr}'}]"), "did you mean `marker`"));
  EXPECT_TRUE(contains(error_in("steps = [{do = 'request', url = '{origin}'}]"), "no {origin}"));
  EXPECT_TRUE(contains(error_in("steps = [{do = 'fly'}]"), "`do`"));
  EXPECT_TRUE(contains(error_in("each = 'route'\nwhere = ['!modle']\nsteps = [{do = 'search'}]"), "`model`"));
  EXPECT_TRUE(contains(error_in(""), "steps"));
}

}  // namespace
}  // namespace cofferdam::assess
