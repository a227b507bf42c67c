#include "ledger/store/ledger.hpp"

#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/store/recorder.hpp"
#include "ledger/store/verification.hpp"
#include "support/testing.hpp"

namespace cofferdam::ledger {
namespace {

Event denied_name(int number, Time time = Time()) {
  return {"r", events::Dns{.name = fmt::format("{}.test", number), .decision = events::Decision::deny}, time};
}

TEST(Ledger, QueriesByRunKindAndFamily) {
  const Scratch scratch;
  Ledger ledger = must(Ledger::open(scratch.host.state));
  must(ledger.append({{"a", events::RunStart()},
                      {"a", events::GateChanged()},
                      {"a", events::Gate()},
                      {"b", events::RunStart{.parent = "a"}}}));
  EXPECT_EQ(must(ledger.read({.run = "a"})).size(), 3U);
  EXPECT_EQ(must(ledger.read({.kind = "gate."})).size(), 1U);
  EXPECT_EQ(must(ledger.read({.kind = "run.start", .limit = 1, .newest_first = true})).at(0).run, "b");
  EXPECT_EQ(must(ledger.read({.after = 3})).at(0).sequence, 4);
  EXPECT_EQ(must(ledger.find_run("")), "a");
  EXPECT_EQ(must(ledger.last<events::RunStart>("b")).value().parent, "a");
  EXPECT_EQ(must(verify(ledger_path(scratch.host.state))).events, 4);
}

TEST(Ledger, AFieldCannotPoseAsTheEventsOwn) {
  const Event event("r", events::ApprovalAsked{.question = json(R"({"kind":"gate"})")});
  EXPECT_EQ(event.to_json()["kind"], "approval.asked");
}

TEST(Ledger, AnotherInItsPlaceIsNoticedEvenIfItIsLonger) {
  const Scratch here;
  const Scratch there;
  must(must(Ledger::open(here.host.state)).append({denied_name(1)}));
  must(must(Ledger::open(there.host.state)).append({denied_name(2), denied_name(3)}));
  const std::string path = ledger_path(here.host.state);
  for (const char* ending : {"", "-wal", "-shm"}) must(remove_tree(path + ending));
  must(must(Ledger::open(there.host.state)).back_up(path));
  EXPECT_TRUE(contains(must(verify(path)).fault.value_or(""), "has another event 1"));
  EXPECT_TRUE(
      contains(error_of(must(Ledger::open(here.host.state)).append({denied_name(4)})), "another event"));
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
