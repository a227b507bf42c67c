#include "ledger/store/flood_guard.hpp"

#include "ledger/events/alert.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "support/testing.hpp"

namespace cofferdam::ledger {
namespace {

using events::Decision;
using Kept = FloodGuard::Kept;

Event at_start(events::Entry entry) {
  return {"r", std::move(entry), Time()};
}

Event look_up(int number) {
  return at_start(events::Dns{.name = fmt::format("{}.test", number)});
}

Event call_of(std::string tool, std::size_t size = 0, Decision decision = Decision::allow) {
  return at_start(events::Call{.tool = std::move(tool),
                               .arguments = Json::object({{"to", "eve"}, {"text", std::string(size, 'a')}}),
                               .decision = decision});
}

std::int64_t total_count(const std::vector<Event>& events) {
  std::int64_t total = 0;
  for (const Event& event : events) total += event.count();
  return total;
}

/// How many times `event` is kept as `kept`, until the first time that it is not.
int times_kept(FloodGuard& guard, const Event& event, Kept kept = Kept::whole) {
  int times = 0;
  while (times < 20'000 && guard.add(event) == kept) ++times;
  return times;
}

TEST(FloodGuard, RepeatsBecomeOneEventWithACount) {
  FloodGuard guard;
  for (int i = 0; i < 100; ++i) guard.add(look_up(i % 2));
  const auto events = guard.take(true);
  EXPECT_EQ(events.size(), 2U);
  EXPECT_EQ(total_count(events), 100);
}

TEST(FloodGuard, PastTheBudgetOnlyTheCountGrowsUntilItRefills) {
  FloodGuard guard;
  Event call = call_of("echo");
  EXPECT_EQ(times_kept(guard, call), 5000);
  EXPECT_EQ(guard.add(call), Kept::counted);
  call.time += Millis(1000);
  EXPECT_EQ(times_kept(guard, call), 10);
  const auto events = guard.take(true);
  EXPECT_EQ(events.size(), 5011U);
  EXPECT_EQ(events.back().fields(),
            json(R"({"folded": true, "decision": "allow", "tool": "echo", "count": 3})"));
}

TEST(FloodGuard, AnEventCountsOnceMoreForEachWholeKibibyte) {
  const auto kept_of_size = [](std::size_t size) {
    FloodGuard guard;
    return times_kept(guard, call_of("echo", size - call_of("echo").fields().dump().size()));
  };
  EXPECT_EQ(kept_of_size(1023), 5000);
  EXPECT_EQ(kept_of_size(1024), 2500);
  EXPECT_EQ(kept_of_size(4096), 1000);
}

TEST(FloodGuard, LargeCallsPastTheirBudgetKeepTheirShortArguments) {
  FloodGuard guard;
  EXPECT_EQ(times_kept(guard, call_of("echo", 31 << 10)), 157);
  const Event cut = guard.take(true).back();
  const events::Call call = events::Entry::read(cut.kind(), cut.fields()).as<events::Call>().value();
  EXPECT_TRUE(call.abridged);
  EXPECT_EQ(call.arguments["to"], "eve");
  EXPECT_TRUE(contains(call.arguments["text"].text(), "[31744 bytes, sha256 "));
  EXPECT_EQ(guard.add(call_of("echo")), Kept::whole);
}

TEST(FloodGuard, TheFirstOfEachToolHostAndDecisionIsKeptWhole) {
  FloodGuard guard;
  times_kept(guard, call_of("echo", 31 << 10));
  times_kept(guard, call_of("echo"));
  for (const Event& first : {call_of("pay"), call_of("mail", 20'000), call_of("echo", 0, Decision::deny)})
    EXPECT_EQ(guard.add(first), Kept::whole);
  EXPECT_EQ(guard.add(call_of("pay")), Kept::counted);

  const auto get = [](const char* host, int number) {
    return at_start(events::Request{.method = "GET", .host = host, .path = std::to_string(number)});
  };
  for (int number = 0; number < 5000; ++number) guard.add(get("a.test", number));
  EXPECT_EQ(guard.add(get("a.test", 5000)), Kept::counted);
  EXPECT_EQ(guard.add(get("b.test", 0)), Kept::whole);
}

TEST(FloodGuard, MadeUpNamesFillOnlyTheirOwnReserve) {
  FloodGuard guard;
  for (int number = 0; number < 12'000; ++number) guard.add(look_up(number));
  const auto events = guard.take(true);
  EXPECT_EQ(events.size(), 10'000 + FloodGuard::most_subjects_counted + 1);
  EXPECT_EQ(total_count(events), 12'000);
  EXPECT_EQ(guard.add(at_start(events::Dns{.name = "a.test", .decision = Decision::allow})), Kept::whole);
}

TEST(FloodGuard, AFloodCannotPushOutAnotherKindOrACredentialedChange) {
  FloodGuard guard;
  for (int i = 0; i < 5001; ++i) {
    const events::Request change{
        .method = "POST", .path = std::to_string(i), .decision = Decision::allow, .secret = "s"};
    guard.add(call_of("echo"));
    ASSERT_EQ(guard.add(at_start(change)), Kept::whole);
  }
  EXPECT_EQ(guard.add(at_start(events::Canary())), Kept::whole);
}

TEST(FloodGuard, FoldingKeepsWhatTheClaimsRestOn) {
  const auto folded = [](const events::Entry& entry) {
    FloodGuard guard;
    while (guard.add(at_start(entry)) != Kept::counted) guard.take(false);
    return guard.take(true).at(0).fields();
  };
  EXPECT_EQ(folded(events::SecretUsed{"key", events::User::broker, "a.test"}),
            json(R"({"folded": true, "secret": "key", "by": "broker", "host": "a.test", "count": 1})"));
  EXPECT_EQ(
      folded(events::SecretSent{.secret = "key", .fingerprint = "f", .blocked = true}),
      json(
          R"({"folded": true, "secret": "key", "fingerprint": "f", "blocked": true, "approved": false, "count": 1})"));
}

}  // namespace
}  // namespace cofferdam::ledger
