#include "policy/authoring/tools.hpp"

#include <set>

#include "policy/authoring/explain.hpp"
#include "policy/rules_support.hpp"

namespace cofferdam::policy {
namespace {

std::vector<Json> mail_tools() {
  return json(
             R"([{"name": "t", "inputSchema": {"properties": {"to": {"type": "string"}, "count": {"type": "integer"}}, "required": ["to"]}},
                  {"name": "open", "inputSchema": {"type": "object"}}])")
      .items();
}

std::string findings_for(const std::string& rules) {
  std::string text;
  for (const Finding& finding : lint(policy_of(rules), mail_tools()))
    text += finding.to_json()["level"].text() + ": " + finding.message + "\n";
  return text;
}

TEST(Lint, ASoundRuleHasNoFindings) {
  EXPECT_EQ(
      findings_for(rule_for_t(
          "allow", R"("args": {"to": {"regex": "[a-z.]+@corp\\.test"}, "count": {"min": 0, "max": 3}})")),
      "");
  EXPECT_EQ(findings_for(rule_for_t("allow", R"("args": {"to": {"glob": "https://corp.test/*"}})")), "");
}

TEST(Lint, ADotInAClassIsNoWildcard) {
  const auto findings = [](const std::string& regex) {
    return findings_for(rule_for_t("allow", R"("args": {"to": {"regex": ")" + regex + R"("}})"));
  };
  EXPECT_EQ(findings(R"([a-z0-9._-]+@corp\\.test)"), "");
  EXPECT_TRUE(contains(findings("[a-z0-9._-]+@corp.test"), "takes any character"));
  EXPECT_TRUE(contains(findings(R"(x\\[corp.test)"), "takes any character"));
}

TEST(Lint, AnArgumentThatTheToolLacksIsAnError) {
  for (const char* condition : {R"("args": {"cuont": {"any": true, "optional": true}})",
                                R"("schema": {"not": {"required": ["cuont"]}})"}) {
    EXPECT_TRUE(contains(findings_for(rule_for_t("forbid", condition)),
                         "error: `t` has no argument `cuont`; did you mean `count`?"));
    EXPECT_TRUE(contains(
        error_of(check_against_tools(policy_of(rule_for_t("forbid", condition)), mail_tools())), "rules[0]"));
  }
  EXPECT_TRUE(check_against_tools(policy_of(R"({"effect": "allow", "tool": "open", "args": {"any": 1}},
      {"effect": "allow", "tool": "elsewhere", "args": {"any": 1}}, {"effect": "forbid", "tool": "*", "args": {"any": 1}})"),
                                  mail_tools()));
}

TEST(Lint, ShowsWhatALooseRuleAlsoTakes) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("args": {"to": {"glob": "*@corp.test"}})", "`x@evil.test,y@corp.test`"},
      {R"("args": {"to": {"glob": "https://corp.test*"}})", "`https://corp.test.evil.test`"},
      {R"("args": {"to": {"glob": "https://*.corp.test"}})", "`https://evil.test/x.corp.test`"},
      {R"("args": {"to": {"regex": "corp.test"}})", "takes any character"},
      {R"("args": {"to": {"regex": "/work/.*"}})", "climb"},
      {R"("args": {"to": {"url": {"host": "*.test"}}})", "anybody's server"},
      {R"("args": {"to": {"regex": "https://a"}})", "use `url`"},
      {R"("args": {"to": {"beneath": "/"}})", "every absolute path"},
      {R"("args": {"to": {"min_items": 2, "max_items": 1}})", "no list passes"},
      {R"("args": {"to": "a", "count": {"max": 5}})", "negative"},
      {R"("args": {"to": "a", "count": {"min": 6, "max": 5}})", "no number passes"},
      {R"("args": {"to": 5})", "of type number, but `t` takes string"},
      {R"("args": {"count": 5})", "needs the argument `to`"},
      {R"("schema": {"properties": {"to": {"pattern": "corp"}}})", "just a part"},
      {R"("schema": {"properties": {"to": {"format": "email"}}})", "not enforced"},
      {R"("schema": {"properties": {"count": {"maximum": 1}}})", "without `type`"},
      {R"("schema": {"properties": {}})", "ride along"},
  };
  for (const auto& [condition, finding] : cases)
    EXPECT_TRUE(contains(findings_for(rule_for_t("allow", condition)), finding));
}

TEST(Lint, FindsRulesThatDoNothing) {
  EXPECT_TRUE(contains(findings_for(R"({"effect": "forbid", "tool": "opne"})"), "did you mean `open`"));
  EXPECT_TRUE(contains(findings_for(rule_for_t("allow") + "," + rule_for_t("forbid")), "never decides"));
  EXPECT_TRUE(contains(findings_for(rule_for_t("allow") + "," + rule_for_t("allow")), "repeats rules[0]"));
}

TEST(Learn, AllowsExactlyTheCallsThatWereSeen) {
  RandomRules random(3);
  const std::vector<Call> calls = RandomRules::calls();
  for (int round = 0; round < 20; ++round) {
    std::vector<Call> seen(25);
    std::set<std::size_t> places;
    for (Call& call : seen) call = calls[*places.insert(random.below(calls.size())).first];
    const Policy policy = must(Policy::parse(learn_policy(seen)));
    for (std::size_t place = 0; place < calls.size(); ++place) {
      ASSERT_EQ(decide(policy, calls[place]).effect == Effect::allow, places.contains(place))
          << calls[place].to_json().dump();
    }
  }
}

TEST(Learn, JoinsCallsThatDifferInOneArgumentOnly) {
  const Json learned = learn_policy({{"t*", json(R"({"a": 1, "b": 1})")},
                                     {"t*", json(R"({"a": 2, "b": 1})")},
                                     {"t*", json(R"({"a": 3, "b": 2})")}});
  EXPECT_EQ(learned["rules"],
            json(R"([{"effect": "allow", "tool": "t\\*", "args": {"a": {"one_of": [1, 2]}, "b": 1}},
                                       {"effect": "allow", "tool": "t\\*", "args": {"a": 3, "b": 2}}])"));
}

TEST(Explain, GivesEachRuleInWordsWithItsOutcome) {
  const Policy policy = policy_of(
      rule_for_t("allow", R"("args": {"to": {"each": {"glob": "*@corp.test"}}}, "max_uses": 2)") + "," +
      rule_for_t("forbid", R"("args": {"bcc": {"any": true}})") + R"(, {"effect": "ask", "tool": "u"})");
  EXPECT_EQ(explain(policy).size(), 3U);
  const std::vector<RuleAccount> accounts = explain(policy, {"t", json(R"({"to": ["x"], "bcc": 1})")}, {});
  ASSERT_EQ(accounts.size(), 2U);
  EXPECT_EQ(accounts[0].description, "forbid t if `bcc` is present");
  EXPECT_EQ(accounts[0].outcome, "matches");
  EXPECT_EQ(accounts[1].description,
            "allow t if `to` has only items of which each matches `*@corp.test`, at most 2 times");
  EXPECT_EQ(accounts[1].outcome, "does not match: `to[0]` must match `*@corp.test`");
}

}  // namespace
}  // namespace cofferdam::policy
