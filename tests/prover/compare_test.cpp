#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "policy/rules_support.hpp"
#include "prover/prover.hpp"

namespace cofferdam::prover {
namespace {

using policy::policy_of;
using policy::rule_for_t;

constexpr Options patient{std::chrono::minutes(2)};

Comparison compare_rules(const std::string& before, const std::string& after) {
  return compare(policy_of(before), policy_of(after), patient);
}

std::string_view verdict_of(const std::string& before, const std::string& after) {
  return name_of(compare_rules(before, after).verdict);
}

std::string x_passing(const std::string& schema) {
  return rule_for_t("allow", R"("schema": {"required": ["x"], "properties": {"x": )" + schema + "}}");
}

/// Each second schema takes strictly less than its first.
void expect_strictly_narrower(const std::vector<std::pair<std::string, std::string>>& pairs) {
  for (const auto& [wide, narrow] : pairs) {
    EXPECT_EQ(verdict_of(x_passing(wide), x_passing(narrow)), "narrowing") << wide << " to " << narrow;
    EXPECT_EQ(verdict_of(x_passing(narrow), x_passing(wide)), "expansion") << narrow << " to " << wide;
  }
}

TEST(Compare, ThePublishedPairsGetTheirVerdicts) {
  const std::string path = "../shared/data/policy-pairs.jsonl";
  if (!exists(path)) GTEST_SKIP() << "the pairs are not beside the checkout";
  for (const Json& pair : must(load_json_lines(path))) {
    const Comparison result =
        compare(must(policy::Policy::parse(pair["old"])), must(policy::Policy::parse(pair["new"])), patient);
    EXPECT_EQ(name_of(result.verdict), pair["verdict"].text()) << pair["id"].text();
  }
}

TEST(Compare, Strings) {
  const auto text = [](const std::string& rest) { return R"({"type": "string", )" + rest + "}"; };
  expect_strictly_narrower({
      {text(R"("maxLength": 100001)"), text(R"("maxLength": 100000)")},
      {text(R"("pattern": "^(aa)*$")"), text(R"("pattern": "^a*$", "minLength": 50000, "maxLength": 50000)")},
      {text(R"("pattern": "a[ab]{40}")"), text(R"("pattern": "[ab]*a[ab]{41}")")},
      {text(R"("anyOf": [{"pattern": "a[ab]{25}$"}, {"pattern": "b[ab]{25}$"}])"),
       text(R"("pattern": "^[ab]*$", "minLength": 26)")},
      {text(R"("pattern": "^.{0,1000}$")"), text(R"("pattern": "^[a-z]*$", "maxLength": 1000)")},
      {text(R"("pattern": "^\\p{L}+$")"), text(R"("pattern": "^[a-zé]+$")")},
      {text(R"("maxLength": 1)"), text(R"("pattern": "^[\\u{E0041}\\u{1F600}]$")")},
      {text(R"("pattern": "cat")"), text(R"("pattern": "\\bcat\\b")")},
      {text(R"("enum": ["aa", "ab", "ba", "bb", "c"])"), text(R"("pattern": "^[ab]{2}$")")},
  });
}

TEST(Compare, Numbers) {
  const auto number = [](const std::string& rest) { return R"({"type": "number", )" + rest + "}"; };
  expect_strictly_narrower({
      {number(R"("maximum": 9007199254740993)"), number(R"("maximum": 9007199254740992)")},
      {number(R"("exclusiveMaximum": 1e-300)"), number(R"("maximum": 0)")},
      {number(R"("multipleOf": 0.1)"), number(R"("multipleOf": 0.3)")},
      {number(R"("anyOf": [{"multipleOf": 77}, {"const": 1}])"),
       number(R"("allOf": [{"multipleOf": 7}, {"multipleOf": 11}])")},
      {number(R"("anyOf": [{"multipleOf": 9797}, {"const": 1}])"),
       number(R"("allOf": [{"multipleOf": 97}, {"multipleOf": 101}])")},
      {number(R"("oneOf": [{"multipleOf": 2}, {"multipleOf": 3}])"),
       number(R"("multipleOf": 2, "not": {"multipleOf": 6})")},
  });
}

TEST(Compare, Arrays) {
  const auto list = [](const std::string& rest) { return R"({"type": "array", )" + rest + "}"; };
  expect_strictly_narrower({
      {list(R"("maxItems": 5001)"), list(R"("maxItems": 5000)")},
      {list(R"("maxItems": 20)"),
       list(R"("uniqueItems": true, "items": {"type": "integer", "minimum": 1, "maximum": 20})")},
      {list(R"("uniqueItems": true, "maxItems": 13, "items": {"type": "string"})"),
       list(R"("uniqueItems": true, "maxItems": 12, "items": {"type": "string"})")},
      {list(R"("minItems": 3)"),
       list(
           R"("allOf": [{"contains": {"const": 1}}, {"contains": {"const": 2}}, {"contains": {"const": 3}}])")},
      {list(R"("uniqueItems": true)"),
       list(R"("prefixItems": [{"type": "string"}, {"type": "null"}], "items": false)")},
      {list(R"("contains": {"const": 2})"),
       list(R"("uniqueItems": true, "minItems": 2, "prefixItems": [{"enum": [1, 2]}, {"const": 1}])")},
      {list(R"("maxItems": 3)"),
       list(
           R"("uniqueItems": true, "items": {"type": "array", "maxItems": 1, "items": {"type": "boolean"}})")},
  });
}

TEST(Compare, Objects) {
  const auto object = [](const std::string& rest) { return R"({"type": "object", )" + rest + "}"; };
  expect_strictly_narrower({
      {object(R"("maxProperties": 2)"),
       object(R"("properties": {"a": {}, "b": {}}, "additionalProperties": false)")},
      {object(R"("maxProperties": 4)"), object(R"("propertyNames": {"pattern": "^[ab]{2}$"})")},
      {object(R"("maxProperties": 21)"), object(R"("maxProperties": 20)")},
      {object(R"("additionalProperties": {"type": "number"})"),
       object(R"("patternProperties": {"^a": {"const": 1}}, "additionalProperties": false)")},
      {object(R"("required": ["a"])"), object(R"("minProperties": 1, "propertyNames": {"const": "a"})")},
      {R"({"enum": [{"a": true}, {"a": false}, {}]})",
       object(R"("required": ["a"], "maxProperties": 1, "additionalProperties": {"type": "boolean"})")},
  });
}

TEST(Compare, EachStepUpIsAnExpansion) {
  const std::vector<std::string> steps = {"", rule_for_t("ask"), rule_for_t("allow")};
  for (std::size_t before = 0; before < steps.size(); ++before) {
    for (std::size_t after = 0; after < steps.size(); ++after) {
      EXPECT_EQ(verdict_of(steps[before], steps[after]), after > before ? "expansion" : "narrowing");
    }
  }
  EXPECT_EQ(
      compare_rules(steps[1] + "," + steps[2], steps[2]).to_json(),
      json(
          R"({"verdict": "expansion", "witness": {"tool": "t", "arguments": {}, "old": "ask", "new": "allow"}})"));
}

TEST(Compare, ToolGlobs) {
  const auto allowing = [](const std::string& tool) {
    return R"({"effect": "allow", "tool": ")" + tool + "\"}";
  };
  EXPECT_EQ(verdict_of(allowing("get_*"), allowing("get_*_list")), "narrowing");
  EXPECT_EQ(verdict_of(allowing("get_*"), allowing("*_list")), "expansion");
  EXPECT_TRUE(compare_rules(allowing("*") + R"(, {"effect": "forbid", "tool": "rm_*"})", allowing("*"))
                  .witness->call.tool.starts_with("rm_"));
}

TEST(Compare, TheOrganisationsLayerCounts) {
  const policy::Policy above = policy_of(rule_for_t("forbid"));
  const policy::Policy allowed = policy_of(rule_for_t("allow"));
  EXPECT_EQ(compare(policy::Policy().under(above), allowed.under(above)).verdict, Verdict::narrowing);
  EXPECT_EQ(compare(allowed.under(above), allowed).verdict, Verdict::expansion);
  EXPECT_EQ(compare(allowed.under(policy_of(R"({"effect": "allow", "tool": "u"})")), allowed).verdict,
            Verdict::expansion);
}

TEST(Compare, TaintAndProvenance) {
  const auto from = [](const std::string& to, const std::string& cc) {
    return rule_for_t("allow", R"("args": {"to": {"from": ")" + to + R"("}, "cc": {"from": ")" + cc + "\"}}");
  };
  EXPECT_EQ(verdict_of(from("trusted", "task"), from("task", "task")), "narrowing");
  const Comparison wider = compare_rules(from("task", "task"), from("trusted", "task"));
  ASSERT_TRUE(wider.witness);
  EXPECT_EQ(wider.witness->from_results.size(), 1U);
  EXPECT_EQ(verdict_of(from("task", "task"), rule_for_t("allow", R"("args": {"to": "a", "cc": "a"})")),
            "expansion");
  EXPECT_EQ(verdict_of(rule_for_t("allow"), rule_for_t("allow", R"("when": "untainted")")), "narrowing");
  EXPECT_TRUE(
      compare_rules(rule_for_t("allow", R"("when": "untainted")"), rule_for_t("allow")).witness->tainted);
  EXPECT_FALSE(compare_rules("", rule_for_t("allow", R"("when": "untainted")")).witness->tainted);
}

TEST(Compare, UseLimits) {
  const auto limited = [](const std::string& x, int uses) {
    return rule_for_t("allow", fmt::format(R"("args": {{"x": {}}}, "max_uses": {})", x, uses));
  };
  const std::string either = R"({"one_of": [1, 2]})";
  EXPECT_EQ(verdict_of(limited(either, 2), limited("1", 2)), "narrowing");
  EXPECT_EQ(verdict_of(limited(either, 2), limited("1", 1) + "," + limited("2", 1)), "narrowing");
  EXPECT_EQ(verdict_of(limited(either, 2), limited("1", 2) + "," + limited("2", 1)), "expansion");
  EXPECT_EQ(verdict_of(limited("1", 1) + "," + limited("2", 1), limited(either, 1)), "narrowing");
  EXPECT_EQ(verdict_of(limited("1", 1), rule_for_t("allow", R"("args": {"x": 1})")), "expansion");
  EXPECT_EQ(compare_rules(limited("1", 300), limited("1", 301)).witness->earlier.at(0).times, 300U);
  EXPECT_EQ(verdict_of(limited("1", 999'999'999), limited("1", 1'000'000'000)), "expansion");
}

TEST(Compare, RulesThatShareALimit) {
  const auto pair = [](int uses, const char* second_id) {
    return fmt::format(R"({{"effect": "allow", "tool": "a", "id": "w", "max_uses": {0}}},
                          {{"effect": "allow", "tool": "b", "id": "{1}", "max_uses": {0}}})",
                       uses, second_id);
  };
  EXPECT_EQ(verdict_of(pair(5, "w"), pair(5, "w")), "narrowing");
  EXPECT_EQ(verdict_of(pair(5, "w"), pair(4, "w")), "narrowing");
  EXPECT_NE(verdict_of(pair(5, "w"), pair(6, "w")), "narrowing");
  EXPECT_NE(verdict_of(pair(5, "w"), pair(5, "apart")), "narrowing");
}

TEST(Compare, NoAnswerInTimeIsUnknown) {
  const Comparison result = compare(policy_of(x_passing(R"({"maximum": 2})")),
                                    policy_of(x_passing(R"({"maximum": 1})")), {Millis(0)});
  EXPECT_EQ(result.verdict, Verdict::unknown);
  EXPECT_TRUE(contains(result.reason, "no answer"));
}

TEST(Compare, AWitnessTooLargeToShowIsNoNarrowing) {
  for (const char* keyword : {"maxLength", "maxItems"}) {
    const auto at_most = [&](const char* size) {
      return x_passing(fmt::format(R"({{"{}": {}}})", keyword, size));
    };
    EXPECT_EQ(verdict_of(at_most("5000000000"), at_most("5000000001")), "unknown");
    EXPECT_EQ(verdict_of(at_most("5000000001"), at_most("5000000000")), "narrowing");
  }
}

TEST(Compare, AWitnessMayBeAsLargeAsItsLimitAndNoLarger) {
  for (const auto& [keyword, limit] : {std::pair("maxLength", 4'194'304), {"maxItems", 1'000'000}}) {
    const auto at_most = [&](int size) { return x_passing(fmt::format(R"({{"{}": {}}})", keyword, size)); };
    EXPECT_EQ(verdict_of(at_most(limit - 1), at_most(limit)), "expansion") << keyword;
    EXPECT_EQ(verdict_of(at_most(limit), at_most(limit + 1)), "unknown") << keyword;
  }
}

TEST(Compare, ManyRulesCoverOne) {
  std::vector<std::string> cells;
  cells.reserve(64);
  for (int cell = 0; cell < 64; ++cell)
    cells.push_back(
        rule_for_t("allow", fmt::format(R"("args": {{"x": "{}", "y": "{}"}})", cell / 8, cell % 8)));
  const std::string grid =
      rule_for_t("allow", R"("args": {"x": {"regex": "[0-7]"}, "y": {"regex": "[0-7]"}})");
  EXPECT_EQ(verdict_of(join(cells, ","), grid), "narrowing");
  cells.erase(cells.begin() + 29);
  EXPECT_EQ(compare_rules(join(cells, ","), grid).witness->call.arguments, json(R"({"x": "3", "y": "5"})"));
}

TEST(CanBeCalled, SeesThroughConditions) {
  const std::string allow = rule_for_t("allow", R"("args": {"x": {"min": 5}})");
  EXPECT_TRUE(
      can_be_called(policy_of(allow + "," + rule_for_t("forbid", R"("args": {"x": {"min": 6}})")), "t"));
  EXPECT_FALSE(
      can_be_called(policy_of(allow + "," + rule_for_t("forbid", R"("args": {"x": {"min": 4}})")), "t"));
  EXPECT_FALSE(can_be_called(policy_of(allow), "u"));
}

}  // namespace
}  // namespace cofferdam::prover
