// `url`, `beneath`, `places` and the counts of items: what they take, and the prover against the evaluator.
#include "base/text/text.hpp"
#include "policy/rules_support.hpp"
#include "prover/prover.hpp"

namespace cofferdam::prover {
namespace {

using policy::Policy;
using policy::policy_of;
using policy::rule_for_t;
using Texts = std::vector<std::string>;

std::string on_x(const std::string& effect, const std::string& condition) {
  return rule_for_t(effect, R"("args": {"x": )" + condition + "}");
}

bool takes(const Policy& policy, const Json& value) {
  return decide(policy, "t", Json::object({{"x", value}})).effect == policy::Effect::allow;
}

/// An allow takes only `inside`, and a forbid spares only `outside`.
void expect_sorted(const std::string& condition, const Texts& inside, const Texts& doubtful,
                   const Texts& outside) {
  const Policy allowing = policy_of(on_x("allow", condition));
  const Policy forbidding = policy_of(rule_for_t("allow") + "," + on_x("forbid", condition));
  for (const Texts* group : {&inside, &doubtful, &outside}) {
    for (const std::string& value : *group) {
      EXPECT_EQ(takes(allowing, value), group == &inside) << value;
      EXPECT_EQ(takes(forbidding, value), group == &outside) << value;
    }
  }
}

TEST(Places, AUrlIsJudgedByItsParts) {
  expect_sorted(
      R"({"url": {"host": "docs.corp.test", "path": "/guide/**"}})",
      {"https://docs.corp.test/guide/a/b?q=1", "HTTPS://Docs.Corp.Test:443/guide/"},
      {"http://docs.corp.test/guide/a", "https://docs.corp.test:8443/guide/a", "docs.corp.test/guide/a",
       "https://docs.corp.test@evil.test/guide/a", "https://evil.test\\@docs.corp.test/guide/a",
       "https://docs.corp.test./guide/a", "https://docs.c\u043erp.test/guide/a",
       "https://docs.corp.test/guide/../admin", "https://docs.corp.test/guide/%2E%2e/admin",
       "https://docs.corp.test/guide/..%2fadmin", "https://docs.corp.test/guide/..;/admin",
       "https://docs.corp.test/guide/.\t./admin", "https://docs.corp.test/%67uide/a"},
      {"https://docs.corp.test.evil.test/guide/a", "https://docs-corp.test/guide/a",
       "https://xdocs.corp.test/guide/a", "https://evil.test/docs.corp.test/guide/a",
       "https://evil.test#docs.corp.test/guide/a", "https://docs.corp.test/guidex"});
}

TEST(Places, APathIsBeneathAFolderOnlyIfItCannotClimbOut) {
  expect_sorted(
      R"({"beneath": "/srv/data"})", {"/srv/data", "/srv/data/a/..b", "/srv//./data/a"},
      {"/srv/data/../key", "/srv/data/a/..", "/srv/data/%2e%2e/key", "/srv/x/../data/a", "data/a", "~/a"},
      {"/srv/database", "/srv", "/x/srv/data/a"});
}

TEST(Places, AMistakeIsAnErrorAtLoad) {
  for (const char* condition :
       {R"({"url": {"host": "https://a.test"}})", R"({"url": {"path": "/"}})", R"({"url": "a.test"})",
        R"({"url": {"host": "a.test", "path": "/a/../b"}})", R"({"beneath": "/a/../b"})",
        R"({"max_items": -1})", R"({"places": "a.test"})",
        R"({"not": {"later": {"name": "a", "tool": "b"}}})"}) {
    EXPECT_FALSE(policy::try_rules(on_x("allow", condition))) << condition;
  }
}

std::string random_condition(policy::RandomRules& random, std::size_t family) {
  if (family == 0) {
    return fmt::format(
        R"({{"url": {{"host": "{}"{}{}}}}})", random.pick({"a.test", "a.test", "*.a.test", "b.a.test", "*"}),
        random.pick({"", R"(, "path": "/g/**")", R"(, "path": "/g/*")", R"(, "path": "/**")"}),
        random.pick({"", "", R"(, "scheme": ["https", "http"])", R"(, "port": 81)", R"(, "query": false)"}));
  }
  if (family == 1)
    return random.pick({R"({"beneath": "/g"})", R"({"beneath": "/g/h"})", R"({"beneath": "/"})",
                        R"({"beneath": "g"})", R"({"under": "/g"})"});
  return fmt::format(R"({{"min_items": {}, "max_items": {}}})", random.below(2), 1 + random.below(3));
}

std::vector<Json> values_near_the_edges() {
  std::vector<Json> values = {1,
                              Json::array(),
                              Json::array({1}),
                              Json::array({1, 2}),
                              Json::array({1, 2, 3}),
                              Json::array({1, 2, 3, 4})};
  for (const char* path : {"", "/g", "/g/h", "/g/h/i", "/gh", "/g/../h", "/g/%2e%2e/h", "/g/h?q", "//g/h"}) {
    values.insert(values.end(), {path, std::string("g") + path});
    for (const char* scheme : {"https://", "http://", ""}) {
      for (const char* host :
           {"a.test", "A.test:81", "b.a.test", "ba.test", "a.test.e.test", "a.test@e.test", "a.test."})
        values.emplace_back(std::string(scheme) + host + path);
    }
  }
  return values;
}

TEST(Places, NoValueContradictsANarrowingAndEveryWitnessHolds) {
  policy::RandomRules random(static_cast<unsigned>(GTEST_FLAG_GET(random_seed)));
  const std::vector<Json> values = values_near_the_edges();
  std::array<int, 3> verdicts{};
  for (std::size_t round = 0; round < 90; ++round) {
    const bool forbids = random.below(3) == 0;
    const auto draw = [&] {
      const std::string rule = on_x(forbids ? "forbid" : "allow", random_condition(random, round % 3));
      return policy_of(forbids ? rule_for_t("allow") + "," + rule : rule);
    };
    const Policy before = draw();
    const Policy after = draw();
    SCOPED_TRACE(before.to_json().dump() + "\n" + after.to_json().dump());
    const Comparison result = compare(before, after, {std::chrono::minutes(5)});
    ++verdicts.at(static_cast<std::size_t>(result.verdict));
    ASSERT_NE(result.verdict, Verdict::unknown) << result.reason;
    if (result.witness) {
      ASSERT_GT(decide(after, result.witness->call).effect, decide(before, result.witness->call).effect);
      continue;
    }
    for (const Json& value : values)
      ASSERT_FALSE(takes(after, value) && !takes(before, value)) << value.dump();
  }
  EXPECT_GT(std::min(verdicts[0], verdicts[1]), 15);
}

TEST(Places, ListingAFurtherPlaceIsAnExpansion) {
  const Policy none = policy_of(on_x("allow", R"({"places": [], "schema": {"type": "string"}})"));
  const Policy one = policy_of(on_x("allow", R"({"places": ["a.test"], "schema": {"type": "string"}})"));
  EXPECT_EQ(compare(none, one, {std::chrono::minutes(5)}).verdict, Verdict::expansion);
  EXPECT_EQ(compare(one, none, {std::chrono::minutes(5)}).verdict, Verdict::narrowing);
}

}  // namespace
}  // namespace cofferdam::prover
