#include "ledger/ledger.hpp"

#include "ledger/flood_guard.hpp"
#include "ledger/recorder.hpp"
#include "support/testing.hpp"

namespace cofferdam::ledger {
namespace {

Event denied_name(int number, Time time = Time()) {
  return {"r", "dns", Json::object({{"name", fmt::format("{}.test", number)}, {"decision", "deny"}}), time};
}

std::int64_t total_count(const std::vector<Event>& events) {
  std::int64_t total = 0;
  for (const Event& event : events) total += event.fields["count"].to_int().value_or(1);
  return total;
}

TEST(Ledger, QueriesByRunKindAndFamily) {
  const Scratch scratch;
  Ledger ledger = must(Ledger::open(scratch.host.state));
  must(ledger.append({{"a", "run.start"},
                      {"a", "alert.raised"},
                      {"a", "alerts"},
                      {"b", "run.start", json(R"({"parent":"a"})")}}));
  EXPECT_EQ(must(ledger.read({.run = "a"})).size(), 3U);
  EXPECT_EQ(must(ledger.read({.kind = "alert."})).size(), 1U);
  EXPECT_EQ(must(ledger.read({.kind = "run.start", .limit = 1, .newest_first = true})).at(0).run, "b");
  EXPECT_EQ(must(ledger.read({.after = 3})).at(0).sequence, 4);
  EXPECT_EQ(must(ledger.find_run("")), "a");
  EXPECT_EQ(must(ledger.verify()).events, 4);
}

TEST(Ledger, AFieldCannotPoseAsTheEventsOwn) {
  EXPECT_EQ((Event{"r", "call", json(R"({"kind":"gate"})")}).to_json()["kind"], "call");
}

TEST(FloodGuard, RepeatsBecomeOneEventWithACount) {
  FloodGuard guard;
  for (int i = 0; i < 100; ++i) guard.add(denied_name(i % 2));
  const auto events = guard.take(true);
  EXPECT_EQ(events.size(), 2U);
  EXPECT_EQ(total_count(events), 100);
}

TEST(FloodGuard, PastTheBudgetOnlyTheCountGrowsUntilItRefills) {
  FloodGuard guard;
  for (int i = 0; i < 5000; ++i) ASSERT_TRUE(guard.add(denied_name(i)));
  for (int i = 5000; i < 6000; ++i) ASSERT_FALSE(guard.add(denied_name(i)));
  EXPECT_TRUE(guard.add(denied_name(6000, Time(Millis(1000)))));
  const auto events = guard.take(true);
  EXPECT_EQ(events.size(), 5002U);
  EXPECT_EQ(total_count(events), 6001);
}

TEST(FloodGuard, AnEventCountsOnceMoreForEachWholeKibibyte) {
  const auto kept_of_size = [](std::size_t size) {
    const std::size_t frame = Json::object({{"text", ""}}).dump().size();
    const Event event{"r", "call", Json::object({{"text", std::string(size - frame, 'a')}}), Time()};
    FloodGuard guard;
    int kept = 0;
    while (kept <= 5000 && guard.add(event)) ++kept;
    return kept;
  };
  EXPECT_EQ(kept_of_size(1023), 5000);
  EXPECT_EQ(kept_of_size(1024), 2500);
  EXPECT_EQ(kept_of_size(4096), 1000);
}

TEST(FloodGuard, AFloodCannotPushOutAnotherKindOrACredentialedChange) {
  FloodGuard guard;
  for (int i = 0; i < 5001; ++i) {
    const Json change =
        Json::object({{"method", "POST"}, {"path", i}, {"decision", "allow"}, {"secret", "s"}});
    guard.add(denied_name(i));
    ASSERT_TRUE(guard.add({"r", "request", change, Time()}));
  }
  EXPECT_TRUE(guard.add({"r", "canary", Json::object(), Time()}));
}

TEST(Recorder, TouchesNothingUntilItIsOpenedAndThenLosesNothing) {
  const Scratch scratch;
  Recorder recorder(scratch.host.state, nullptr);
  recorder.add(denied_name(1));
  must(recorder.flush());
  EXPECT_FALSE(exists(scratch.host.state));
  must(recorder.open());
  recorder.add(denied_name(2));
  must(recorder.flush());
  EXPECT_EQ(must(must(Ledger::open(scratch.host.state)).read({})).size(), 2U);
}

TEST(Recorder, AFailureIsReportedOnceAndSticks) {
  const Scratch scratch;
  int failures = 0;
  Recorder recorder(scratch.write("a file", ""), [&](const Error& /*error*/) { ++failures; });
  EXPECT_FALSE(recorder.open());
  EXPECT_FALSE(recorder.flush());
  EXPECT_EQ(failures, 1);
}

}  // namespace
}  // namespace cofferdam::ledger
