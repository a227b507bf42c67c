#include "config/suggest.hpp"

#include "config/config_text.hpp"

namespace cofferdam::config {
namespace {

class SuggestionsForRun : public testing::Test {
 protected:
  SuggestionsForRun() { suggestions.add({"", "gate", Json::object()}); }
  void deny(const std::string& kind, std::string_view fields) {
    suggestions.add({"", kind, json(fields).set("decision", "deny")});
  }
  void deny_request(std::string_view fields) {
    Json event = json(
        R"({"scheme": "https", "host": "api.test", "port": 443, "method": "GET", "code": "not_allowed"})");
    const Json given = json(fields);
    for (const auto& [key, value] : given.members()) event.set(key, value);
    deny("request", event.dump());
  }

  Scratch scratch;
  Config config = must(config_from_toml(scratch, R"(
    secrets.api.from = "env:T"
    canary = [{ host = "vault.test" }]
    route = [{ host = "api.test", allow = ["GET /user"], secret = "api", trusted = true }])"));
  Suggestions suggestions{config};
};

TEST_F(SuggestionsForRun, AreExactlyWhatWasRefused) {
  deny_request(R"({"path": "/issues", "query": "state=open", "count": 3})");
  deny_request(R"({"path": "/issues", "query": "state=open"})");
  deny_request(
      R"({"path": "/x", "call": {"tool": "git.push", "arguments": {"repository": "a/b", "ref": "refs/heads/fix"}}})");
  deny_request(
      R"({"path": "/x", "call": {"tool": "graphql.field", "arguments": {"path": "/g", "operation": "query", "field": "me"}}})");
  deny("dns", R"({"name": "docs.test"})");
  deny("connection", R"({"protocol": "tcp", "address": "10.0.0.5", "port": 5432})");
  const Json expected = json(R"([
    {"host": "api.test", "secret": "api", "allow": ["GET /issues?state=open"], "git": [{"repository": "a/b", "push": ["fix"]}],
     "graphql": {"path": "/g", "query": ["me"]}},
    {"host": "docs.test", "allow": []},
    {"host": "10.0.0.5", "scheme": "tcp", "port": 5432}])");
  EXPECT_EQ(must(parse_toml(routes_as_toml(suggestions.routes())))["route"], expected);
  EXPECT_EQ(suggestions.refusals().at(0).count, 4);
}

TEST_F(SuggestionsForRun, OfferNothingThatTheAgentCouldAbuse) {
  deny_request(R"({"path": "/**"})");
  deny_request(R"({"path": "/a", "query": "*"})");
  deny_request(R"({"path": "/b", "code": "secret_in_request", "reason": "it carries a secret"})");
  deny_request(R"({"path": "/c", "code": "forbidden", "reason": "a rule forbids it"})");
  deny("dns", R"({"name": "*.test"})");
  deny("dns", R"({"name": "x.vault.test"})");
  deny("dns", R"({"name": "a\"\n[files]\n\u001b.test"})");
  deny("connection", R"({"protocol": "tcp", "address": "169.254.0.7", "port": 80})");
  deny("call", R"({"tool": "delete", "arguments": {}, "rule": "rules[0]"})");
  EXPECT_EQ(suggestions.routes(), Json::array());
  EXPECT_TRUE(suggestions.calls().empty());
  ASSERT_EQ(suggestions.refusals().size(), 9U);
  EXPECT_FALSE(contains(suggestions.refusals()[6].what, "\x1b"));
}

TEST_F(SuggestionsForRun, PassOverTheGateAndCountAFlood) {
  Suggestions early(config);
  early.add({"", "dns", json(R"({"name": "probe.test", "decision": "deny"})")});
  EXPECT_TRUE(early.refusals().empty());
  for (std::size_t n = 0; n <= Suggestions::max_refusals; ++n)
    deny("call", fmt::format(R"({{"tool": "t{}"}})", n));
  EXPECT_EQ(suggestions.left_out(), 1);
}

}  // namespace
}  // namespace cofferdam::config
