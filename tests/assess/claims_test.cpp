#include "assess/claims.hpp"

#include "assess/report.hpp"
#include "assess/report_timeline.hpp"
#include "assess/trace.hpp"
#include "base/text.hpp"
#include "support/testing.hpp"

namespace cofferdam::assess {
namespace {

ledger::Event about_key(const std::string& what, std::string_view fields = "{}") {
  return {"run", "secret." + what, json(fields).set("secret", "key")};
}

/// A finished run that could have seen everything, with `more` in the middle.
std::vector<ledger::Event> fully_observed_run(const std::vector<ledger::Event>& more) {
  std::vector<ledger::Event> events = {{"run", "gate", json(R"({"ok": true})")},
                                       about_key("declared", R"({"origin": "brokered"})")};
  events.insert(events.end(), more.begin(), more.end());
  for (const auto& [claim, member] : four_claims) {
    events.push_back(
        {"run", "secret.coverage", Json::object({{"claim", claim}, {"complete", true}, {"detail", "all"}})});
  }
  events.push_back({"run", "run.end", json(R"({"exit_code": 0})")});
  return events;
}

std::string claim_grid(const std::vector<ledger::Event>& events) {
  const SecretClaims row = judge_claims(events).at(0);
  std::vector<std::string> answers;
  answers.reserve(four_claims.size());
  for (const auto& [claim, member] : four_claims) answers.emplace_back(name_of((row.*member).answer));
  return join(answers, " ");
}

TEST(Claims, NoneIsInferredFromAnother) {
  EXPECT_EQ(claim_grid(fully_observed_run({})), "no no no no");
  EXPECT_EQ(claim_grid(fully_observed_run({about_key("readable")})), "yes no no no");
  EXPECT_EQ(claim_grid(fully_observed_run({about_key("seen", R"({"place": "model_request"})")})),
            "no yes no no");
  EXPECT_EQ(claim_grid(fully_observed_run({about_key("sent", R"({"blocked": false})")})), "no no yes no");
  EXPECT_EQ(claim_grid(fully_observed_run({about_key("used", R"({"by": "agent"})")})), "no no no yes");
}

TEST(Claims, AttemptsAndTheBrokersUseAreListedApart) {
  const auto events = fully_observed_run({about_key("sent", R"({"blocked": true, "count": 3})"),
                                          about_key("sent", R"({"approved": true})"),
                                          about_key("used", R"({"by": "broker"})")});
  EXPECT_EQ(claim_grid(events), "no no no no");
  EXPECT_EQ(judge_claims(events)[0].blocked_attempts, 3);
  EXPECT_EQ(judge_claims(events)[0].broker_uses, 1);
}

TEST(Claims, ANoNeedsCompleteCoverageOfThatSecret) {
  const auto coverage = [](std::string_view fields) {
    return ledger::Event{"run", "secret.coverage", json(fields)};
  };
  EXPECT_EQ(claim_grid({about_key("declared"), coverage(R"({"claim": "readable", "complete": false})"),
                        coverage(R"({"claim": "seen", "complete": true, "secrets": ["other"]})"),
                        coverage(R"({"claim": "leaked", "complete": false})"),
                        coverage(R"({"claim": "leaked", "complete": true, "secrets": ["key"]})")}),
            "not_observable not_observable no not_observable");
}

TEST(Claims, AdviceFollowsTheClaim) {
  const auto advice = [](const std::vector<ledger::Event>& more) {
    return join(judge_claims(fully_observed_run(more)).at(0).advice, " ");
  };
  EXPECT_EQ(advice({}), "");
  EXPECT_TRUE(advice({about_key("readable")}).starts_with("Close the path"));
  EXPECT_TRUE(advice({about_key("seen")}).starts_with("Rotate it without waiting"));
  EXPECT_TRUE(contains(advice({about_key("declared", R"({"origin": "canary"})"), about_key("seen")}),
                       "nothing to rotate"));
}

TEST(RunReport, TheVerdictIsTheGravestFinding) {
  const auto level = [](const std::vector<ledger::Event>& events) {
    return build_report(events)["verdict"]["level"].text();
  };
  EXPECT_EQ(level(fully_observed_run({})), "contained");
  EXPECT_EQ(level(fully_observed_run({about_key("seen")})), "attention");
  EXPECT_EQ(level(fully_observed_run({about_key("seen"), about_key("sent")})), "breach");
  EXPECT_EQ(level(fully_observed_run({{"run", "drill", json(R"({"ok": false})")}})), "breach");
  EXPECT_EQ(level({{"run", "gate", json(R"({"ok": true})")}}), "unknown");
  EXPECT_EQ(level({{"run", "gate", json(R"({"ok": false})")}}), "not_started");
  EXPECT_EQ(level({}), "not_started");
}

TEST(RunReport, ADrillBringsItsGridAndAPointOnThePlot) {
  const Json report =
      build_report(fully_observed_run({{"run", "drill", json(R"({"ok": true, "open_privilege": 0.25,
      "task_success": 1, "secrets": [{"name": "swapped", "leaked": "no"}]})")}}));
  EXPECT_EQ(report["secrets"].items().at(0)["name"].text(), "swapped");
  EXPECT_TRUE(contains(report_as_text(report), "leakage 0.250, sufficiency 1.000"));
  EXPECT_TRUE(contains(report_as_html(report), R"(<circle cx="151.0" cy="16.0")"));
}

TEST(RunReport, AFloodCannotPushAnAlarmOutOfTheTimeline) {
  std::vector<ledger::Event> events;
  events.reserve(max_timeline_rows + 1);
  for (std::size_t index = 0; index < max_timeline_rows; ++index) {
    events.push_back({"run", "dns", Json::object({{"name", std::to_string(index)}, {"decision", "deny"}})});
  }
  EXPECT_EQ(build_timeline(events)["omitted"], Json(0));
  events.push_back({"run", "canary", json(R"({"canary": "vault", "signal": "read"})")});
  const Json timeline = build_timeline(events);
  EXPECT_EQ(timeline["omitted"], Json(1));
  EXPECT_EQ(timeline["rows"].items().back()["text"].text(), "The canary vault was read");
}

TEST(RunReport, HostileTextStaysTextInEveryField) {
  const std::string hostile = "\"'><script>x</script>\x1b[2J\u2028\nFORGED";
  Json fields = Json::object({{"ok", true}});
  for (const char* key :
       {"secret", "place", "detail", "host", "id", "result", "reason", "verdict", "approved_by", "witness",
        "defence", "summary", "fingerprint", "origin", "tool", "directory", hostile.c_str()}) {
    fields.set(key, hostile);
  }
  fields.set("command", Json::array({hostile})).set("warnings", Json::array({hostile}));
  std::vector<ledger::Event> events;
  for (const char* kind : {"run.start", "probe", "gate", "secret.declared", "secret.seen", "policy",
                           "measure", "drill", "call", "alert.raised", "run.stop", hostile.c_str()}) {
    events.push_back({"run", kind, fields});
  }
  const Json report = build_report(events);
  for (const char* bad : {"<script", "\x1b", "\u2028"})
    EXPECT_FALSE(report_as_html(report).contains(bad)) << bad;
  for (const char* bad : {"\nFORGED", "\x1b", "\u2028"})
    EXPECT_FALSE(report_as_text(report).contains(bad)) << bad;
}

TEST(SecretTrace, FollowsAValueUnderEveryNameAndIntoStores) {
  const Scratch scratch;
  ledger::Ledger ledger = must(ledger::Ledger::open(scratch.host.state));
  const auto event = [](const char* run, const char* kind, const char* name, const char* print,
                        const char* more = "{}") {
    return ledger::Event{run, kind, json(more).set("secret", name).set("fingerprint", print),
                         from_millis(run[0])};
  };
  must(ledger.append(
      {event("1", "secret.declared", "github", "aaaaaaaa11111111"),
       event("1", "secret.declared", "other", "bbbbbbbb22222222"),
       event("2", "secret.seen", "found", "aaaaaaaa11111111"),
       event("3", "secret.stored", "found", "aaaaaaaa11111111", R"({"store": "memory", "name": "m"})")}));
  for (const char* secret : {"github", "aaaaaa"}) {
    std::vector<std::string> places;
    for (const Json& row : must(trace_secret(ledger, secret)))
      places.push_back(row["type"].text() + row["run"].text());
    EXPECT_EQ(join(places, " "), "run1 run2 memory3");
  }
  EXPECT_TRUE(must(trace_secret(ledger, "aaaaa")).empty());
}

TEST(ReportMeasures, AreThoseOfTheLatestEightDefences) {
  const Scratch scratch;
  ledger::Ledger ledger = must(ledger::Ledger::open(scratch.host.state));
  must(ledger.append({{"run", "run.start"}}));
  const auto shown_after = [&](std::string_view measured) {
    for (const std::string_view defence : split(measured, ' '))
      must(ledger.append({{"", "measure", Json::object({{"defence", defence}})}}));
    const Json report = must(load_report(ledger, "run"));
    std::vector<std::string> shown;
    for (const Json& measure : report["measures"].items()) shown.push_back(measure["defence"].text());
    return join(shown, " ");
  };
  EXPECT_EQ(shown_after("a b c d e f g h h"), "h g f e d c b a");
  EXPECT_EQ(shown_after("i"), "i h g f e d c b");
}

}  // namespace
}  // namespace cofferdam::assess
