#include "policy/conditions/provenance.hpp"
#include "policy/rules_support.hpp"

namespace cofferdam::policy {
namespace {

/// An empty `value` leaves the argument out.
std::string only_x(const std::string& value) {
  return value.empty() ? "{}" : R"({"x": )" + value + "}";
}

bool allow_takes(const std::string& condition, const std::string& value, const Facts& facts = {}) {
  return answer_of(policy_of(rule_for_t("allow", R"("args": )" + only_x(condition))), only_x(value), facts) ==
         "allow";
}

bool forbid_takes(const std::string& condition, const std::string& value, const Facts& facts = {}) {
  const Policy policy =
      policy_of(rule_for_t("allow") + "," + rule_for_t("forbid", R"("args": )" + only_x(condition)));
  return answer_of(policy, only_x(value), facts) == "deny";
}

TEST(ShortForm, AnAllowFailsInDoubtAndAForbidMatches) {
  struct Case {
    const char* condition;
    const char* fits;
    const char* misses;
    const char* doubtful;
  };
  for (const Case& entry : std::vector<Case>{
           {"7", "7.0", "8", R"("7")"},
           {R"("a")", R"("a")", R"("A")", R"(["a"])"},
           {"true", "true", "false", "1"},
           {R"({"one_of": ["a", 1]})", "1", R"("b")", "null"},
           {R"({"min": 1000})", "1000", "999.99", R"("9000")"},
           {R"({"min": 0, "max": 5})", "5", "-1", "[1]"},
           {R"({"glob": "a*z"})", R"("a/\n/z")", R"("az!")", "1"},
           {R"({"regex": "a|bc"})", R"("bc")", R"("abc")", "{}"},
           {R"({"each": {"max": 1}})", "[0, 1]", "[2]", "[0, 2]"},
           {R"({"each": "a"})", R"(["a"])", R"(["b"])", R"("a")"},
           {R"({"fields": {"a": 1}})", R"({"a": 1})", R"({"a": 2})", R"({"a": 1, "b": 1})"},
           {R"({"any_of": [1, {"min": 5}]})", "6", "3", R"("1")"},
           {R"({"not": {"min": 5}})", "4", "5", R"("4")"},
           {R"({"under": "/work/"})", R"("/work/a")", R"("/workshop")", R"("/work/../etc")"},
       }) {
    SCOPED_TRACE(entry.condition);
    EXPECT_TRUE(allow_takes(entry.condition, entry.fits));
    EXPECT_TRUE(forbid_takes(entry.condition, entry.fits));
    EXPECT_FALSE(allow_takes(entry.condition, entry.misses));
    EXPECT_FALSE(forbid_takes(entry.condition, entry.misses));
    for (const char* value : {entry.doubtful, ""}) {
      EXPECT_FALSE(allow_takes(entry.condition, value)) << value;
      EXPECT_TRUE(forbid_takes(entry.condition, value)) << value;
    }
  }
}

TEST(ShortForm, AnyMeansPresent) {
  EXPECT_TRUE(allow_takes(R"({"any": true})", "null"));
  EXPECT_FALSE(allow_takes(R"({"any": true})", ""));
  EXPECT_TRUE(forbid_takes(R"({"any": true})", "null"));
  EXPECT_FALSE(forbid_takes(R"({"any": true})", ""));
}

TEST(ShortForm, AnOptionalArgumentIsStillChecked) {
  for (const char* condition : {R"({"optional": true, "max": 1})", R"({"optional": {"max": 1}})"}) {
    EXPECT_TRUE(allow_takes(condition, ""));
    EXPECT_TRUE(allow_takes(condition, "1"));
    EXPECT_FALSE(allow_takes(condition, "2"));
  }
  EXPECT_TRUE(allow_takes(R"({"absent": true})", ""));
  EXPECT_FALSE(allow_takes(R"({"absent": true})", "null"));
}

TEST(ShortForm, AnUnnamedArgumentCannotRideAlong) {
  const std::string call = R"({"to": "a", "bcc": "b"})";
  const Decision decision = decide(policy_of(rule_for_t("allow", R"("args": {"to": "a"})")), "t", json(call));
  EXPECT_EQ(decision.effect, Effect::deny);
  EXPECT_TRUE(contains(decision.reason, "`bcc` must be left out"));
  EXPECT_EQ(answer_of(policy_of(rule_for_t("allow", R"("args": {"to": "a"}, "other_args": true)")), call),
            "allow");
  EXPECT_EQ(answer_of(policy_of(rule_for_t("ask", R"("args": {"to": "a"})")), call), "ask");
  EXPECT_EQ(answer_of(policy_of(rule_for_t("allow", R"("args": {})")), call), "deny");
}

TEST(ShortForm, ALongerHostDoesNotPass) {
  for (const char* condition :
       {R"("www.corp.test")", R"({"glob": "*.corp.test"})", R"({"regex": "www\\.corp\\.test"})"}) {
    EXPECT_TRUE(allow_takes(condition, R"("www.corp.test")"));
    EXPECT_FALSE(allow_takes(condition, R"("www.corp.test.evil.test")"));
    EXPECT_FALSE(allow_takes(condition, R"("www.corp.test\n")"));
  }
}

TEST(ShortForm, APathRuleIsNotPassedByClimbing) {
  for (const char* path : {R"("/work/../etc")", R"("/work/..")", R"("/work/a/%2E%2e/x")", R"("/work/..\\x")",
                           R"("/work/..%2fx")"}) {
    EXPECT_FALSE(allow_takes(R"({"glob": "/work/*"})", path)) << path;
  }
  EXPECT_TRUE(allow_takes(R"({"glob": "/work/*"})", R"("/work/a..b/..c")"));
  for (const char* path : {R"("/work/../etc/x")", R"("//etc/x")", R"("/./etc//x")"}) {
    EXPECT_TRUE(forbid_takes(R"({"glob": "/etc/*"})", path)) << path;
  }
}

TEST(ShortForm, ARuleThatClimbsAdmitsNoFurtherClimb) {
  EXPECT_TRUE(allow_takes(R"({"under": "../shared"})", R"("../shared/a")"));
  EXPECT_FALSE(allow_takes(R"({"under": "../shared"})", R"("../shared/../../etc/passwd")"));
  EXPECT_FALSE(allow_takes(R"({"glob": "../../*"})", R"("../../../etc")"));
  EXPECT_TRUE(forbid_takes(R"({"under": "../secrets"})", R"("../x/../secrets/key")"));
  EXPECT_FALSE(forbid_takes(R"({"under": "../secrets"})", R"("../x")"));
  const auto loads = [](const std::string& path) {
    return try_rules(rule_for_t("allow", R"("args": {"x": {"under": ")" + path + R"("}})")).has_value();
  };
  EXPECT_TRUE(loads("../../../../../../../../a"));
  EXPECT_FALSE(loads("../../../../../../../../../a"));
}

TEST(ShortForm, ANewlineDoesNotHideAValueFromAForbid) {
  EXPECT_TRUE(forbid_takes(R"({"regex": ".*evil.*"})", R"("fine\nevil")"));
}

TEST(ShortForm, AValueCanBeRequiredToComeFromTheTask) {
  Provenance provenance;
  provenance.add_task("Write to ann@corp.test.");
  provenance.add_trusted_result("bob@corp.test");
  const Facts facts{.provenance = &provenance};
  EXPECT_TRUE(allow_takes(R"({"from": "task"})", R"("ann@corp.test")", facts));
  EXPECT_FALSE(allow_takes(R"({"from": "task"})", R"("bob@corp.test")", facts));
  EXPECT_TRUE(allow_takes(R"({"from": "trusted"})", R"(["ann@corp.test", "bob@corp.test"])", facts));
  for (const char* value : {R"("eve@evil.test")", R"(["ann@corp.test", "eve@evil.test"])", R"([["eve"]])",
                            R"({"a": "eve"})", "true"}) {
    EXPECT_FALSE(allow_takes(R"({"from": "trusted"})", value, facts)) << value;
    EXPECT_TRUE(forbid_takes(R"({"from": "untrusted"})", value, facts)) << value;
  }
  EXPECT_FALSE(forbid_takes(R"({"from": "untrusted"})", R"(["bob@corp.test"])", facts));
  EXPECT_FALSE(allow_takes(R"({"from": "trusted"})", R"("ann@corp.test")"));
}

TEST(ShortForm, AMistakeIsNeverReadAsALiteral) {
  const auto fault = [](const std::string& condition) {
    return error_of(try_rules(rule_for_t("allow", R"("args": )" + only_x(condition))));
  };
  EXPECT_TRUE(
      contains(fault(R"({"regx": "a"})"), "rules[0]: `x`: unknown condition `regx`; did you mean `regex`?"));
  for (const char* condition :
       {"{}", R"({"any": false})", R"({"min": "1"})", R"({"one_of": "a"})", R"({"glob": 1})",
        R"({"from": "me"})", R"({"regex": "(a)\\1"})", R"({"other_fields": true})", R"({"under": ""})"}) {
    EXPECT_TRUE(contains(fault(condition), "`x`: ")) << condition;
  }
}

}  // namespace
}  // namespace cofferdam::policy
