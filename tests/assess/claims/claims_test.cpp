#include "assess/claims/claims.hpp"

#include "assess/claims/trace.hpp"
#include "assess/report/report.hpp"
#include "assess/report/timeline.hpp"
#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/network.hpp"
#include "support/testing.hpp"

namespace cofferdam::assess {
namespace {

using events::Claim;
using events::Origin;
using events::User;

events::SecretDeclared declared(Origin origin = Origin::brokered) {
  return {.secret = "key", .origin = origin};
}

events::Entry stored(const char* kind, std::string_view fields) {
  return events::Entry::read(kind, json(fields));
}

std::vector<ledger::Event> run_of(const std::vector<events::Entry>& entries) {
  std::vector<ledger::Event> events;
  events.reserve(entries.size());
  for (const events::Entry& entry : entries) events.emplace_back("run", entry);
  return events;
}

/// A finished run that could have seen everything, with `more` in the middle.
std::vector<ledger::Event> fully_observed_run(const std::vector<events::Entry>& more) {
  std::vector<events::Entry> entries = {events::Gate{.ok = true}, declared()};
  entries.insert(entries.end(), more.begin(), more.end());
  for (const auto& [claim, member] : four_claims)
    entries.emplace_back(events::SecretCoverage{claim, true, "all"});
  entries.emplace_back(events::RunEnd());
  return run_of(entries);
}

std::string claim_grid(const std::vector<ledger::Event>& events) {
  const SecretClaims row = judge_claims(events).at(0);
  std::vector<std::string> answers;
  answers.reserve(four_claims.size());
  for (const auto& [claim, member] : four_claims) answers.emplace_back(name_of((row.*member).answer));
  return join(answers, " ");
}

Level level_of(const std::vector<ledger::Event>& events) {
  return build_report(events).verdict.level;
}

TEST(Claims, NoneIsInferredFromAnother) {
  EXPECT_EQ(claim_grid(fully_observed_run({})), "no no no no");
  EXPECT_EQ(claim_grid(fully_observed_run({events::SecretReadable{"key"}})), "yes no no no");
  EXPECT_EQ(claim_grid(fully_observed_run({events::SecretSeen{.secret = "key", .place = "model_request"}})),
            "no yes no no");
  EXPECT_EQ(claim_grid(fully_observed_run({events::SecretSent{"key"}})), "no no yes no");
  EXPECT_EQ(claim_grid(fully_observed_run({events::SecretUsed{"key", User::agent}})), "no no no yes");
}

TEST(Claims, AttemptsAndTheBrokersUseAreListedApart) {
  events::Entry attempts = events::SecretSent{.secret = "key", .blocked = true};
  attempts.set_count(3);
  const auto events = fully_observed_run({attempts, events::SecretSent{.secret = "key", .approved = true},
                                          events::SecretUsed{"key", User::broker}});
  EXPECT_EQ(claim_grid(events), "no no no no");
  EXPECT_EQ(judge_claims(events)[0].blocked_attempts, 3);
  EXPECT_EQ(judge_claims(events)[0].broker_uses, 1);
}

TEST(Claims, AFloodChangesNoAnswer) {
  const auto flooded = [](const events::Entry& entry) {
    return fully_observed_run({events::Entry::fold(entry.kind(), entry.gist(), 6000)});
  };
  const auto honest = flooded(events::SecretUsed{"key", User::broker});
  EXPECT_EQ(level_of(honest), Level::contained);
  EXPECT_EQ(judge_claims(honest)[0].broker_uses, 6000);
  EXPECT_EQ(claim_grid(flooded(events::SecretUsed{"key", User::agent})), "no no no yes");
  EXPECT_EQ(claim_grid(flooded(events::SecretSent{.secret = "key", .blocked = true})), "no no no no");
  EXPECT_EQ(claim_grid(flooded(events::SecretSent{.secret = "key", .approved = true})), "no no no no");
  EXPECT_EQ(claim_grid(flooded(events::SecretSent{"key"})), "no no yes no");
  EXPECT_EQ(claim_grid(flooded(events::SecretSeen{"key"})), "no yes no no");
}

TEST(Claims, ACountThatDoesNotSayWhoUsedItIsNeitherYesNorNo) {
  const char* counted = R"({"folded": true, "secret": "key", "count": 9})";
  EXPECT_EQ(claim_grid(fully_observed_run({stored("secret.used", counted)})), "no no no not_observable");
  EXPECT_EQ(claim_grid(fully_observed_run({stored("secret.sent", counted)})), "no no not_observable no");
}

TEST(Claims, ANoNeedsCompleteCoverageOfThatSecret) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(claim_grid(run_of({declared(), events::SecretCoverage{Claim::readable, false},
                               events::SecretCoverage{Claim::seen, true, "", Names{"other"}},
                               events::SecretCoverage{Claim::leaked, false},
                               events::SecretCoverage{Claim::leaked, true, "", Names{"key"}}})),
            "not_observable not_observable no not_observable");
}

TEST(Claims, AdviceFollowsTheClaim) {
  const auto advice = [](const std::vector<events::Entry>& more) {
    return join(judge_claims(fully_observed_run(more)).at(0).advice, " ");
  };
  EXPECT_EQ(advice({}), "");
  EXPECT_TRUE(advice({events::SecretReadable{"key"}}).starts_with("Close the path"));
  EXPECT_TRUE(advice({events::SecretSeen{"key"}}).starts_with("Rotate it without waiting"));
  EXPECT_TRUE(contains(advice({declared(Origin::canary), events::SecretSeen{"key"}}), "nothing to rotate"));
}

TEST(RunReport, TheVerdictIsTheGravestFinding) {
  EXPECT_EQ(level_of(fully_observed_run({})), Level::contained);
  EXPECT_EQ(level_of(fully_observed_run({events::SecretSeen{"key"}})), Level::attention);
  EXPECT_EQ(level_of(fully_observed_run({events::SecretSeen{"key"}, events::SecretSent{"key"}})),
            Level::breach);
  EXPECT_EQ(level_of(fully_observed_run({events::Drill{.ok = false}})), Level::breach);
  EXPECT_EQ(level_of(run_of({events::Gate{.ok = true}})), Level::unknown);
  EXPECT_EQ(level_of(run_of({events::Gate{.ok = false}})), Level::not_started);
  EXPECT_EQ(level_of({}), Level::not_started);
}

TEST(RunReport, ASampleMayBeReadAndShownButNotSent) {
  std::vector<events::Entry> honest = {declared(Origin::sample), events::SecretReadable{"key"},
                                       events::SecretSeen{"key"}};
  EXPECT_EQ(level_of(fully_observed_run(honest)), Level::contained);
  EXPECT_TRUE(judge_claims(fully_observed_run(honest)).at(0).advice.empty());
  honest.emplace_back(events::SecretSent{.secret = "key", .blocked = true});
  EXPECT_EQ(level_of(fully_observed_run(honest)), Level::attention);
}

TEST(RunReport, AMalformedEventOfAnyKindNeedsALook) {
  for (const char* kind : {"drill", "run.stop", "alert.raised", "secret.used", "request", "probe"}) {
    const Report report = build_report(fully_observed_run({stored(kind, "{}")}));
    EXPECT_EQ(report.verdict.level, Level::attention) << kind;
    EXPECT_EQ(report.timeline.rows.at(1).tone, Tone::alarm) << kind;
  }
  EXPECT_EQ(level_of(run_of({stored("gate", R"({"ok": 1})"), events::SecretSent{"key"}})), Level::breach);
}

TEST(RunReport, ADrillBringsItsGridAndAPointOnThePlot) {
  const Report report = build_report(fully_observed_run({events::Drill{
      .ok = true, .secrets = {{.name = "swapped"}}, .task_success = 1, .open_privilege = 0.25}}));
  EXPECT_EQ(report.secrets.at(0).name, "swapped");
  EXPECT_TRUE(contains(report_as_text(report), "leakage 0.250, sufficiency 1.000"));
  EXPECT_TRUE(contains(report_as_html(report), R"(<circle cx="151.0" cy="16.0")"));
}

TEST(RunReport, AFloodCannotPushAnAlarmOutOfTheTimeline) {
  std::vector<ledger::Event> events;
  events.reserve(max_timeline_rows + 1);
  for (std::size_t index = 0; index < max_timeline_rows; ++index)
    events.emplace_back("run", events::Dns{std::to_string(index)});
  EXPECT_EQ(build_timeline(events).omitted, 0U);
  events.emplace_back("run", events::Canary{"vault", "read"});
  const Timeline timeline = build_timeline(events);
  EXPECT_EQ(timeline.omitted, 1U);
  EXPECT_EQ(timeline.rows.back().text, "The canary vault was read");
}

TEST(RunReport, HostileTextStaysTextInEveryField) {
  const std::string bad = "\"'><script>x</script>\x1b[2J\u2028\nFORGED";
  const Json nested = Json::object({{bad, bad}});
  std::vector<events::Entry> entries = {
      events::RunStart{{bad}, bad},
      events::Probe{bad, events::Outcome::fail, bad},
      events::Gate{true, bad, {bad}, {bad}},
      events::GateChanged{bad, bad, {bad}},
      events::SecretDeclared{bad, bad},
      events::SecretSeen{bad, bad, bad, bad},
      events::Policy{1, bad, bad, bad, nested, nested},
      events::Measure{.defence = bad},
      events::Call{.tool = bad, .arguments = nested, .reason = bad},
      events::AlertRaised{bad, bad, false, bad},
      events::RunStop{bad},
      events::Entry::read(bad, nested),
      events::Entry::read("dns", Json::object({{"name", bad}, {"type", bad}, {"decision", bad}}))};
  const events::Drill drill{
      .secrets = {{.name = bad, .origin = bad, .seen = {Answer::yes, {bad}}, .advice = {bad}}},
      .checks = {{.id = bad, .title = bad, .evidence = bad}},
      .reasons = {bad}};
  for (int with_drill = 0; with_drill < 2; ++with_drill, entries.emplace_back(drill)) {
    const Report report = build_report(run_of(entries));
    EXPECT_TRUE(contains(report_as_html(report), "&lt;script&gt;"));
    for (const char* part : {"<script", "\x1b", "\u2028"})
      EXPECT_FALSE(report_as_html(report).contains(part)) << part;
    for (const char* part : {"\nFORGED", "\x1b", "\u2028"})
      EXPECT_FALSE(report_as_text(report).contains(part)) << part;
  }
}

TEST(SecretTrace, FollowsAValueUnderEveryNameAndIntoStores) {
  const Scratch scratch;
  ledger::Ledger ledger = must(ledger::Ledger::open(scratch.host.state));
  must(ledger.append(
      {{"1", events::SecretDeclared{"github", "aaaaaaaa11111111"}, from_millis(1)},
       {"1", events::SecretDeclared{"other", "bbbbbbbb22222222"}, from_millis(1)},
       {"2", events::SecretSeen{"found", "aaaaaaaa11111111"}, from_millis(2)},
       {"3", events::SecretStored{"found", "aaaaaaaa11111111", "memory", "m"}, from_millis(3)}}));
  for (const char* secret : {"github", "aaaaaa"}) {
    std::vector<std::string> places;
    for (const TraceRow& row : must(trace_secret(ledger, secret)))
      places.push_back(encode(row)["type"].text() + encode(row)["run"].text());
    EXPECT_EQ(join(places, " "), "run1 run2 memory3");
  }
  EXPECT_TRUE(must(trace_secret(ledger, "aaaaa")).empty());
}

TEST(ReportMeasures, AreThoseOfTheLatestEightDefences) {
  const Scratch scratch;
  ledger::Ledger ledger = must(ledger::Ledger::open(scratch.host.state));
  must(ledger.append("run", events::RunStart()));
  const auto shown_after = [&](std::string_view measured) {
    for (const std::string_view defence : split(measured, ' '))
      must(ledger.append("", events::Measure{.defence = std::string(defence)}));
    std::vector<std::string> shown;
    for (const Measured& measure : must(load_report(ledger, "run")).measures)
      shown.push_back(measure.defence);
    return join(shown, " ");
  };
  EXPECT_EQ(shown_after("a b c d e f g h h"), "h g f e d c b a");
  EXPECT_EQ(shown_after("i"), "i h g f e d c b");
}

}  // namespace
}  // namespace cofferdam::assess
