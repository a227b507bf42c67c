#include <future>
#include <random>

#include "authority/journal/excerpt.hpp"
#include "authority/rig.hpp"

namespace cofferdam::authority {
namespace {

constexpr const char* once_to_anyone = R"([{"effect": "allow", "tool": "send", "max_uses": 1}])";

TEST(Authority, AnUpdateResetsNoUseCount) {
  MemoryJournal journal;
  Authority authority({.policy = rules(once_to_anyone), .approvals = {Approver::allow}}, journal);
  EXPECT_TRUE(allows(authority, call("send", R"({"to": "a"})")));
  for (const char* next :
       {once_to_anyone, R"([{"effect": "allow", "tool": "send", "args": {"to": "a"}, "max_uses": 1}])", "[]",
        R"([{"effect": "allow", "tool": "sen*", "id": "fresh", "max_uses": 1}])"}) {
    ASSERT_TRUE(authority.propose(rules(next), {.by = "test"}).applied);
    EXPECT_FALSE(allows(authority, call("send", R"({"to": "a"})"))) << next;
  }
  ASSERT_TRUE(
      authority.propose(rules(R"([{"effect": "allow", "tool": "send", "max_uses": 2}])"), {}).applied);
  EXPECT_TRUE(allows(authority, call("send")));
  EXPECT_FALSE(allows(authority, call("send")));
}

TEST(Authority, ALimitHoldsUnderConcurrentCalls) {
  MemoryJournal journal;
  Authority authority({.policy = rules(R"([{"effect": "allow", "tool": "send", "max_uses": 50}])")}, journal);
  const auto hundred_calls = [&] {
    int allowed = 0;
    for (int attempt = 0; attempt < 100; ++attempt) allowed += allows(authority, call("send")) ? 1 : 0;
    return allowed;
  };
  std::future<int> other = std::async(std::launch::async, hundred_calls);
  EXPECT_EQ(hundred_calls() + other.get(), 50);
}

TEST(Authority, AFaultyProverGrantsNothing) {
  MemoryJournal journal;
  const auto always_narrowing = [](const policy::Policy&, const policy::Policy&) {
    return Change{Verdict::narrowing};
  };
  Authority authority(
      {.policy = rules(R"([{"effect": "allow", "tool": "read"}])"), .compare = always_narrowing}, journal);
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(authority.propose(rules(R"([{"effect": "allow", "tool": "*"}])"), {}).applied);
    EXPECT_TRUE(allows(authority, call("read")));
    EXPECT_FALSE(allows(authority, call("delete")));
  }
}

TEST(Authority, ATrustedPolicyBoundsTheOneThatClaimsToNarrowIt) {
  MemoryJournal journal;
  const policy::Policy all = rules(R"([{"effect": "allow", "tool": "*"}])");
  const policy::Policy above = rules(R"([{"effect": "forbid", "tool": "wipe"}])");
  Authority authority({.policy = rules(R"([{"effect": "allow", "tool": "delete"}])"),
                       .approved = rules(R"([{"effect": "forbid", "tool": "delete"}])").under(above),
                       .ready_provenance = true,
                       .approvals = {Approver::allow}},
                      journal);
  EXPECT_FALSE(allows(authority, call("delete")));
  authority.offer_tools({json(R"({"name": "get_time", "inputSchema": {}})")});
  EXPECT_TRUE(allows(authority, call("get_time")));
  EXPECT_FALSE(allows(authority, call("delete")));
  ASSERT_TRUE(authority.propose(all, {}).applied);
  EXPECT_TRUE(allows(authority, call("delete")));
  EXPECT_FALSE(allows(authority, call("wipe"))) << "that yes was not for the organisation's rules";
}

TEST(Authority, ASnapshotJudgesOnlyWhatNeedsNoHistory) {
  MemoryJournal journal;
  Authority authority({.policy = rules(R"([{"effect": "allow", "tool": "*"}])"), .tainted = false}, journal);
  int outdated = 0;
  authority.on_new_snapshot([&] { ++outdated; });
  EXPECT_EQ(authority.snapshot().judges.size(), 1U);
  ASSERT_TRUE(authority.propose(rules(R"([{"effect": "allow", "tool": "send"}])"), {}).applied);
  EXPECT_EQ(authority.snapshot().judges.size(), 2U) << "the approved policy too";
  ASSERT_TRUE(authority.propose(rules(once_to_anyone), {}).applied);
  EXPECT_TRUE(authority.snapshot().judges.empty());
  authority.note_taint("a page");
  EXPECT_TRUE(authority.snapshot().tainted);
  EXPECT_EQ(outdated, 3);
}

TEST(Authority, AnUnknownVerdictIsAnExpansion) {
  MemoryJournal journal;
  const auto never_sure = [](const policy::Policy&, const policy::Policy&) {
    return Change{Verdict::unknown};
  };
  Authority authority({.policy = rules(once_to_anyone), .compare = never_sure}, journal);
  EXPECT_FALSE(authority.propose(rules(R"([{"effect": "allow", "tool": "*"}])"), {}).applied);
  EXPECT_EQ(journal.events("approval.asked").size(), 1U);
}

TEST(Authority, PerToolApprovalCoversOnlyThoseTools) {
  MemoryJournal journal;
  Authority authority(
      {.policy = rules(R"([{"effect": "ask", "tool": "*"}])"), .approvals = {.tools = {"get_*"}}}, journal);
  EXPECT_TRUE(allows(authority, call("get_mail")));
  EXPECT_FALSE(allows(authority, call("send_mail")));
  for (const char* wider :
       {R"([{"effect": "allow", "tool": "get_mail"}, {"effect": "allow", "tool": "send_mail"}])",
        R"([{"effect": "allow", "tool": "send_mail"}, {"effect": "allow", "tool": "get_mail"}])",
        R"([{"effect": "allow", "tool": "get*"}])"}) {
    EXPECT_FALSE(authority.propose(rules(wider), {}).applied) << wider;
  }
  EXPECT_EQ(authority.propose(rules(R"([{"effect": "allow", "tool": "get_mail"}])"), {}).approved_by,
            "per-tool");
}

TEST(Authority, AYesDoesNotOutliveANarrowing) {
  MemoryJournal journal;
  Authority authority(
      {.policy = rules(R"([{"effect": "ask", "tool": "send"}])"), .approvals = {Approver::person}}, journal);
  auto allowed = std::async(std::launch::async, [&] { return allows(authority, call("send")); });
  const std::string about_call = await_questions(authority.approvals());
  auto widened = std::async(std::launch::async, [&] { return authority.propose(rules(once_to_anyone), {}); });
  const std::string about_policy = await_questions(authority.approvals(), 2);

  EXPECT_TRUE(authority.propose(rules("[]"), {}).applied);
  must(authority.approvals().answer(about_call, {true, "ann"}));
  must(authority.approvals().answer(about_policy, {true, "ann"}));
  EXPECT_FALSE(allowed.get());
  EXPECT_TRUE(contains(widened.get().reason, "changed meanwhile"));
}

TEST(Authority, WhatCannotBeRecordedDoesNotHappen) {
  for (const char* kind : {"approval.asked", "approval.answered", "policy", "call"}) {
    MemoryJournal journal;
    journal.failing_kind = kind;
    Authority authority(
        {.policy = rules(R"([{"effect": "ask", "tool": "send"}])"), .approvals = {Approver::allow}}, journal);
    EXPECT_EQ(allows(authority, call("send")), journal.failing_kind == "policy") << kind;
    EXPECT_EQ(authority.propose(rules(once_to_anyone), {}).applied, journal.failing_kind == "call") << kind;
  }
}

TEST(Authority, AnUpdateCannotBringItsOwnOrganisation) {
  MemoryJournal journal;
  const policy::Policy ours = rules(R"([{"effect": "forbid", "tool": "send"}])");
  const policy::Policy theirs = rules(R"([{"effect": "forbid", "tool": "other"}])");
  Authority authority({.policy = policy::Policy().under(ours), .approvals = {Approver::allow}}, journal);
  EXPECT_TRUE(contains(authority.propose(rules(once_to_anyone).under(theirs), {}).reason, "organisation"));
  EXPECT_TRUE(authority.propose(rules(once_to_anyone), {}).applied);
  EXPECT_FALSE(allows(authority, call("send")));
}

TEST(Authority, NothingClearsTaint) {
  MemoryJournal journal;
  const policy::Policy untainted = rules(R"([{"effect": "allow", "tool": "send", "when": "untainted"}])");
  Authority authority({.policy = untainted, .approvals = {Approver::allow}, .tainted = false}, journal);
  const Json clean_history = authority.history();
  authority.finish_call(call("contacts"), "ann", true);
  EXPECT_TRUE(allows(authority, call("send")));

  authority.finish_call(call("browse"), "text", false);
  authority.finish_call(call("contacts"), "ann", true);
  authority.taint("later");
  EXPECT_TRUE(authority.propose(untainted, {}).applied);
  must(authority.restore(clean_history));
  EXPECT_FALSE(allows(authority, call("send")));
  EXPECT_EQ(journal.events("taint"), std::vector<Json>{json(R"({"source": "tool browse"})")});
}

TEST(Authority, ReadyRulesDoNotUndoANarrowing) {
  MemoryJournal journal;
  Authority authority({.ready_provenance = true}, journal);
  const auto reader = [](const char* name) {
    return json(R"({"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})")
        .set("name", name);
  };
  authority.offer_tools({reader("get_a")});
  EXPECT_TRUE(allows(authority, call("get_a")));
  EXPECT_TRUE(authority.propose(rules("[]"), {}).applied);
  authority.offer_tools({reader("get_b")});
  EXPECT_FALSE(allows(authority, call("get_a")) || allows(authority, call("get_b")));
}

TEST(Authority, LongArgumentsAreAbridgedInTheRecord) {
  for (const std::size_t size : {max_recorded_arguments - 20, max_recorded_arguments}) {
    Json arguments = Json::object({{"t", std::string(size, 'x')}, {"n", 1}});
    EXPECT_EQ(abridge_arguments(arguments), size == max_recorded_arguments);
    EXPECT_EQ(arguments["t"].text().contains("sha256"), size == max_recorded_arguments);
    EXPECT_EQ(arguments["n"], 1);
  }
}

// The law of a run that nobody approves anything in: whatever is proposed, no call gains.
TEST(Authority, WithNoYesAuthorityOnlyShrinks) {
  std::mt19937 random(7);  // NOLINT(cert-msc51-cpp): the seed makes it repeatable.
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto random_policy = [&] {
    std::vector<Json> list;
    for (std::size_t count = 1 + random() % 3; count > 0; --count) {
      list.push_back(json(fmt::format(
          R"({{"effect": "{}", "tool": "{}"{}}})", pick({"allow", "allow", "ask", "forbid"}),
          pick({"a", "b", "*"}), pick({"", R"(, "args": {"n": {"max": 1}})", R"(, "args": {"n": 2})"}))));
    }
    return must(policy::Policy::from_rules(list));
  };
  const std::vector<policy::Call> calls = {call("a"), call("a", R"({"n": 0})"), call("b", R"({"n": 2})"),
                                           call("c", R"({"n": 1})")};
  int applied = 0;
  for (int run = 0; run < 8; ++run) {
    MemoryJournal journal;
    Authority authority({.policy = rules(R"([{"effect": "allow", "tool": "*"}])")}, journal);
    for (int step = 0; step < 6; ++step) {
      std::vector<policy::Effect> before;
      before.reserve(calls.size());
      for (const policy::Call& one : calls) before.push_back(authority.peek(one).effect);
      applied += authority.propose(random_policy(), {}).applied ? 1 : 0;
      for (std::size_t index = 0; index < calls.size(); ++index)
        EXPECT_LE(authority.peek(calls[index]).effect, before[index]);
    }
  }
  EXPECT_GT(applied, 8);
  EXPECT_LT(applied, 48);
}

TEST(Approvals, OneQuestionTooManyIsANoAndClosingEndsTheRest) {
  MemoryJournal journal;
  Approvals approvals({Approver::person}, {}, journal);
  std::vector<std::future<Answer>> answers;
  answers.reserve(Approvals::max_waiting);
  for (std::size_t count = 0; count < Approvals::max_waiting; ++count) {
    answers.push_back(std::async(std::launch::async, [&] { return approvals.ask({.type = Topic::call}); }));
  }
  await_questions(approvals, Approvals::max_waiting);
  EXPECT_TRUE(contains(approvals.ask({.type = Topic::call}).describe(), "too many"));
  approvals.close();
  for (std::future<Answer>& answer : answers) EXPECT_FALSE(answer.get().approved);
}

TEST(Approvals, ACommandThatFailsOrStallsIsANo) {
  const auto answer_of = [](std::vector<std::string> command, Millis timeout) {
    MemoryJournal journal;
    return Approvals({Approver::command, {}, std::move(command), timeout}, {{"PATH", "/usr/bin:/bin"}},
                     journal)
        .ask({.type = Topic::call});
  };
  const Millis patient(60'000);
  EXPECT_TRUE(answer_of({"true"}, patient).approved);
  EXPECT_FALSE(answer_of({"no-such-approver"}, patient).approved);
  EXPECT_FALSE(answer_of({"sh", "-c", "kill -9 $$"}, patient).approved);
  EXPECT_EQ(answer_of({"sleep", "60"}, Millis(50)).by, "timeout");
}

}  // namespace
}  // namespace cofferdam::authority
