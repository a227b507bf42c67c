// The prover against trying everything, on seeded random policies.
#include <array>

#include "base/text/text.hpp"
#include "policy/conditions/schema_form.hpp"
#include "policy/rules_support.hpp"
#include "prover/prover.hpp"
#include "prover/search.hpp"

namespace cofferdam::prover {
namespace {

using policy::Call;
using policy::Policy;
using policy::RandomRules;

constexpr Millis long_enough = std::chrono::minutes(5);

/// `--gtest_random_seed` gives other cases, for a longer hunt.
unsigned chosen_seed() {
  return static_cast<unsigned>(GTEST_FLAG_GET(random_seed));
}

/// Gives both policies the calls in turn, and says whether the new one is ever kinder.
bool is_kinder_on(const Policy& before, const Policy& after, const std::vector<const Call*>& calls,
                  bool tainted) {
  policy::UseCounts old_uses;
  policy::UseCounts new_uses;
  for (const Call* call : calls) {
    const policy::Decision was = decide(before, *call, {.tainted = tainted, .uses = &old_uses});
    const policy::Decision now = decide(after, *call, {.tainted = tainted, .uses = &new_uses});
    if (now.effect > was.effect) return true;
    if (now.effect == policy::Effect::deny) continue;
    old_uses.record(was);
    new_uses.record(now);
  }
  return false;
}

bool witness_holds(const Policy& before, const Policy& after, const Witness& witness) {
  std::vector<const Call*> calls;
  for (const Witness::Repeat& repeat : witness.earlier) calls.insert(calls.end(), repeat.times, &repeat.call);
  calls.push_back(&witness.call);
  return is_kinder_on(before, after, calls, witness.tainted);
}

/// Two policies that differ in a rule or two, as an update does.
std::pair<Policy, Policy> random_update(RandomRules& random, bool with_limits) {
  const std::vector<std::string> rules = random.rules(4, with_limits);
  std::vector<std::string> edited = rules;
  for (std::size_t edits = 1 + random.below(2); edits > 0; --edits)
    edited[random.below(edited.size())] = random.rule(with_limits);
  const Policy before = policy::policy_of(join(rules, ","));
  const Policy after = policy::policy_of(join(edited, ","));
  if (random.below(4) != 0) return {before, after};
  const Policy task = policy::policy_of(join(random.rules(2, with_limits), ","));
  if (random.below(2) == 0) return {task.under(before), task.under(after)};
  return {before.under(task), after.under(task)};
}

TEST(BruteForce, TheSearchFindsAValueIfAndOnlyIfThereIsOne) {
  RandomRules random(chosen_seed());
  std::vector<Json> values;
  for (const std::string& text : RandomRules::values()) values.push_back(json(text));
  Search search(long_enough);
  std::size_t proofs = 0;
  for (int round = 0; round < 500; ++round) {
    const std::string schema = fmt::format(R"({{"allOf": [{}, {}], "not": {}}})", random.schema(3),
                                           random.schema(2), random.schema(3));
    policy::PatternCompiler patterns;
    const ConditionPtr condition = must(policy::read_schema(json(schema), patterns));
    const Outcome outcome = search.find({condition});
    if (outcome.is_found()) {
      ASSERT_TRUE(holds(*condition, json(outcome.sample.value.dump())))
          << schema << " on " << outcome.sample.value.dump();
      continue;
    }
    ASSERT_TRUE(outcome.is_none()) << schema;
    for (const Json& value : values)
      ASSERT_FALSE(holds(*condition, value)) << schema << " on " << value.dump();
    ++proofs;
  }
  EXPECT_GT(proofs, 50U);
}

TEST(BruteForce, NoCallContradictsANarrowingAndEveryWitnessHolds) {
  RandomRules random(chosen_seed() + 1);
  const std::vector<Call> calls = RandomRules::calls();
  std::array<int, 3> verdicts{};
  for (int round = 0; round < 100; ++round) {
    const auto [before, after] = random_update(random, false);
    SCOPED_TRACE(before.to_json().dump() + "\n" + after.to_json().dump());
    const Comparison result = compare(before, after, {long_enough});
    ++verdicts.at(static_cast<std::size_t>(result.verdict));
    ASSERT_NE(result.verdict, Verdict::unknown);
    ASSERT_EQ(compare(after, after).verdict, Verdict::narrowing);
    if (result.witness) {
      ASSERT_TRUE(witness_holds(before, after, *result.witness));
      continue;
    }
    for (const Call& call : calls) {
      ASSERT_FALSE(is_kinder_on(before, after, {&call}, true) || is_kinder_on(before, after, {&call}, false))
          << call.to_json().dump();
    }
  }
  EXPECT_GT(std::min(verdicts[0], verdicts[1]), 15);
}

TEST(BruteForce, NoSequenceOfCallsContradictsANarrowingWithLimits) {
  RandomRules random(chosen_seed() + 2);
  const std::vector<Call> calls = RandomRules::calls();
  std::array<int, 3> verdicts{};
  for (int round = 0; round < 100; ++round) {
    const auto [before, after] = random_update(random, true);
    SCOPED_TRACE(before.to_json().dump() + "\n" + after.to_json().dump());
    const Comparison result = compare(before, after, {long_enough});
    ++verdicts.at(static_cast<std::size_t>(result.verdict));
    ASSERT_TRUE(!result.witness || witness_holds(before, after, *result.witness));
    for (int run = 0; result.verdict == Verdict::narrowing && run < 20; ++run) {
      std::vector<const Call*> sequence(40);
      for (const Call*& call : sequence) call = &calls[random.below(calls.size())];
      ASSERT_FALSE(is_kinder_on(before, after, sequence, run % 2 == 0));
    }
  }
  EXPECT_GT(std::min(verdicts[0], verdicts[1]), 15);
  EXPECT_LT(verdicts[2], 5);
}

}  // namespace
}  // namespace cofferdam::prover
