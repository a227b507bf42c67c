#include <algorithm>

#include "base/text/text.hpp"
#include "policy/rules/layer.hpp"
#include "policy/rules_support.hpp"

namespace cofferdam::policy {
namespace {

/// Decides and records each call of `t` in turn.
std::string answers_in_turn(const Policy& policy, UseCounts& uses, const std::vector<std::string>& calls) {
  std::vector<std::string> answers;
  for (const std::string& arguments : calls) {
    const Decision decision = decide(policy, "t", json(arguments), {.uses = &uses});
    uses.record(decision);
    answers.emplace_back(name_of(decision.effect));
  }
  return join(answers, " ");
}

TEST(Decide, AForbidWinsThenAnAskThenAnAllowThenAFallback) {
  std::string rules = rule_for_t("ask", R"("fallback": true)");
  EXPECT_EQ(answer_of(policy_of(""), "{}"), "deny");
  EXPECT_EQ(answer_of(policy_of(rules), "{}"), "ask");
  EXPECT_EQ(answer_of(policy_of(rules += "," + rule_for_t("allow")), "{}"), "allow");
  EXPECT_EQ(answer_of(policy_of(rules += "," + rule_for_t("ask")), "{}"), "ask");
  EXPECT_EQ(answer_of(policy_of(rules += "," + rule_for_t("forbid")), "{}"), "deny");
}

TEST(Decide, GlobsNameToolsByEitherEnd) {
  const Policy policy = policy_of(
      R"({"effect": "allow", "tool": "*"}, {"effect": "forbid", "tool": "delete_*", "reason": "No."},
                                     {"effect": "ask", "tool": "*_admin", "id": "admins"}, {"effect": "forbid", "tool": "a\\*"})");
  EXPECT_EQ(decide(policy, "delete_", {}).to_json(),
            json(R"({"decision": "deny", "rule": "rules[1]", "reason": "No."})"));
  EXPECT_EQ(decide(policy, "be_admin", {}).rule, "admins");
  EXPECT_EQ(decide(policy, "ab", {}).effect, Effect::allow);
  EXPECT_EQ(decide(policy, "a*", {}).effect, Effect::deny);
  EXPECT_FALSE(policy.may_call("delete_all"));
  EXPECT_TRUE(policy.may_call("be_admin"));
}

TEST(Decide, ArgumentsMustBeAnObject) {
  EXPECT_EQ(answer_of(policy_of(rule_for_t("allow", R"("schema": {"required": ["a"]})")), "[]"), "deny");
  EXPECT_TRUE(
      contains(error_of(Call::from_json(json(R"({"tool": "t", "args": {}})"))), "did you mean `arguments`"));
}

TEST(Decide, ADenialNamesTheNearestRuleAndWhatWouldPass) {
  const Policy policy =
      policy_of(rule_for_t("allow", R"("args": {"id": 1, "to": ["a"]})") + "," +
                rule_for_t("allow", R"("args": {"id": 7, "to": {"each": {"glob": "*@corp.test"}}})"));
  EXPECT_EQ(decide(policy, "t", json(R"({"id": 7, "to": ["a@corp.test", "b"]})")).reason,
            "No rule allows this call. To pass the rule rules[1], `to[1]` must match `*@corp.test`.");
  EXPECT_TRUE(contains(decide(policy, "t", json(R"({"id": 7})")).reason, "`to` must be given"));
}

TEST(Decide, AReasonCannotMoveTheCursor) {
  const Policy policy = policy_of(rule_for_t("allow", R"("args": {})"));
  EXPECT_FALSE(decide(policy, "t", json(R"({"\u001b[2J": 1})")).reason.contains('\x1b'));
  EXPECT_FALSE(decide(policy, "\x1b[2J", {}).reason.contains('\x1b'));
}

TEST(Decide, ARuleCanRequireAnUntaintedRun) {
  const Policy policy = policy_of(rule_for_t("allow", R"("when": "untainted")"));
  EXPECT_EQ(answer_of(policy, "{}", {.tainted = false}), "allow");
  EXPECT_EQ(answer_of(policy, "{}"), "deny");
  EXPECT_TRUE(contains(decide(policy, "t", {}).reason, "untrusted content"));
}

TEST(Organisation, RestrictsAndNeverGrants) {
  const Policy open = policy_of(R"({"effect": "allow", "tool": "*"})");
  EXPECT_EQ(decide(open.under(policy_of(rule_for_t("forbid"))), "t", {}).rule, "organisation[0]");
  EXPECT_EQ(decide(open.under(policy_of(rule_for_t("forbid"))), "u", {}).effect, Effect::allow);
  EXPECT_EQ(answer_of(open.under(policy_of(rule_for_t("ask"))), "{}"), "ask");
  EXPECT_EQ(decide(open.under(policy_of(rule_for_t("allow"))), "u", {}).effect, Effect::deny);
  EXPECT_EQ(answer_of(Policy().under(open), "{}"), "deny");
  EXPECT_EQ(answer_of(Policy().under(policy_of(rule_for_t("ask"))), "{}"), "deny");
}

TEST(Organisation, ATaskCannotBringItsOwnLayer) {
  const Policy sly = must(Policy::parse(json(
      R"({"rules": [{"effect": "allow", "tool": "*"}], "organisation": [{"effect": "allow", "tool": "*"}]})")));
  EXPECT_EQ(decide(sly.under(policy_of(rule_for_t("allow"))), "u", {}).effect, Effect::deny);
}

TEST(UseLimits, EachRuleRunsOutByItself) {
  const Policy policy = policy_of(rule_for_t("allow", R"("args": {"x": 1}, "max_uses": 2)") + "," +
                                  rule_for_t("allow", R"("args": {}, "max_uses": 1)"));
  UseCounts uses;
  const std::string one = R"({"x": 1})";
  EXPECT_EQ(answers_in_turn(policy, uses, {one, R"({"x": 2})", one, one, "{}", "{}"}),
            "allow deny allow deny allow deny");
  EXPECT_TRUE(contains(decide(policy, "t", {}, {.uses = &uses}).reason, "used up"));
  UseCounts restored = must(UseCounts::from_json(uses.to_json()));
  EXPECT_EQ(answers_in_turn(policy, restored, {one}), "deny");
}

TEST(UseLimits, AnAskThatRunsOutDoesNotBecomeAnAllow) {
  UseCounts uses;
  EXPECT_EQ(answers_in_turn(policy_of(rule_for_t("allow") + "," + rule_for_t("ask", R"("max_uses": 1)")),
                            uses, {"{}", "{}"}),
            "ask deny");
}

TEST(UseLimits, NoUpdateResetsACount) {
  const Policy first = policy_of(rule_for_t("allow", R"("args": {"x": {"max": 9}}, "max_uses": 1)"));
  for (const std::string& rules : {rule_for_t("ask", R"("fallback": true, "when": "untainted")") + "," +
                                       first.to_json()["rules"].items()[0].dump(),
                                   rule_for_t("allow", R"("args": {"x": {"max": 5}}, "max_uses": 1)"),
                                   rule_for_t("allow", R"("id": "fresh", "max_uses": 1)"),
                                   std::string(R"({"effect": "allow", "tool": "t*", "max_uses": 1})")}) {
    UseCounts uses;
    EXPECT_EQ(answers_in_turn(first, uses, {R"({"x": 8})"}), "allow");
    uses.carry_over(first, policy_of(rules));
    EXPECT_EQ(answers_in_turn(policy_of(rules), uses, {R"({"x": 1})"}), "deny") << rules;
  }
}

TEST(Reading, AFaultNamesItsPlaceAndCause) {
  const auto policy = try_rules(rule_for_t("allow") + ",\n" + rule_for_t("allow", R"("arg": {})"));
  EXPECT_TRUE(contains(error_of(policy), "rules[1]"));
  EXPECT_TRUE(contains(error_of(policy), "did you mean `args`"));
  EXPECT_EQ(policy.error().line, 2U);
  for (const std::string& rule :
       {rule_for_t("deny"), rule_for_t("allow", R"("args": null)"),
        rule_for_t("allow", R"("args": {}, "schema": {})"), rule_for_t("allow", R"("other_args": false)"),
        rule_for_t("forbid", R"("max_uses": 1)"), rule_for_t("allow", R"("fallback": true)"),
        rule_for_t("allow", R"("max_uses": 1000000001)"), std::string(R"({"tool": "t"})"),
        std::string(R"({"effect": "allow"})"), std::string("1")}) {
    EXPECT_TRUE(contains(error_of(try_rules(rule)), "rules[0]")) << rule;
  }
  EXPECT_FALSE(Policy::parse(json("[]")));
  EXPECT_TRUE(
      contains(error_of(Policy::from_rules(std::vector<Json>(max_rules + 1))), "more than 200000 rules"));
}

/// Runs `law` on seeded random lists of rules.
template <class Law>
void for_random_rules(const Law& law) {
  RandomRules random(7);
  const std::vector<Call> calls = RandomRules::calls();
  for (int round = 0; round < 60 && !testing::Test::HasFailure(); ++round) {
    const std::vector<std::string> rules = random.rules(4);
    SCOPED_TRACE(join(rules, ","));
    const Policy policy = policy_of(join(rules, ","));
    const auto holds_of = law(random, rules, policy);
    for (const Call& call : calls) ASSERT_TRUE(holds_of(call, decide(policy, call))) << call.to_json().dump();
  }
}

TEST(Laws, OrderDoesNotMatter) {
  for_random_rules([](RandomRules& /*random*/, std::vector<std::string> rules, const Policy& /*policy*/) {
    std::reverse(rules.begin(), rules.end());
    return [other = policy_of(join(rules, ","))](const Call& call, const Decision& decision) {
      return decide(other, call).effect == decision.effect;
    };
  });
}

TEST(Laws, AForbidOnlyTakesAndAnAllowOnlyGives) {
  for_random_rules([](RandomRules& random, const std::vector<std::string>& /*rules*/, const Policy& policy) {
    const std::string schema = R"("schema": {"properties": {"x": )" + random.schema(2) + "}}";
    return [less = must(policy.with_rules_of(policy_of(rule_for_t("forbid", schema)))),
            more = must(policy.with_rules_of(policy_of(rule_for_t("allow", schema))))](
               const Call& call, const Decision& decision) {
      return decide(less, call).effect <= decision.effect && decide(more, call).effect >= decision.effect;
    };
  });
}

TEST(Laws, AnOrganisationLayerOnlyTakesAndItsForbidsHold) {
  for_random_rules([](RandomRules& random, const std::vector<std::string>& /*rules*/, const Policy& policy) {
    const Policy above = policy_of(join(random.rules(3), ","));
    return [above, layered = policy.under(above)](const Call& call, const Decision& decision) {
      const Decision own = decide(above, call);
      const Effect ceiling = own.rule.empty() ? Effect::allow : own.effect;
      return decide(layered, call).effect <= std::min(decision.effect, ceiling);
    };
  });
}

TEST(Laws, APolicySurvivesBeingWrittenAndEveryRefusalHasAReason) {
  for_random_rules(
      [](RandomRules& /*random*/, const std::vector<std::string>& /*rules*/, const Policy& policy) {
        return [copy = must(Policy::parse(json(policy.to_json().dump())))](const Call& call,
                                                                           const Decision& decision) {
          return decide(copy, call).to_json() == decision.to_json() &&
                 decision.reason.empty() == (decision.effect == Effect::allow) &&
                 (decision.effect == Effect::deny || copy.may_call(call.tool));
        };
      });
}

}  // namespace
}  // namespace cofferdam::policy
