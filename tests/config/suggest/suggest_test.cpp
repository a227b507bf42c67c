#include "config/suggest/suggest.hpp"

#include "config/config_text.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::config {
namespace {

class SuggestionsForRun : public testing::Test {
 protected:
  SuggestionsForRun() { suggestions.add({"", events::Gate()}); }
  /// `fields` go over those of `usual`.
  void deny(const events::Entry& usual, std::string_view fields) {
    Json event = usual.fields();
    const Json given = json(fields);
    for (const auto& [key, value] : given.members()) event.set(key, value);
    const events::Entry entry = events::Entry::read(usual.kind(), event);
    ASSERT_EQ(entry.fault(), "");
    suggestions.add({"", entry});
  }
  void deny_request(std::string_view fields) {
    deny(
        events::Request{
            .method = "GET", .scheme = "https", .host = "api.test", .port = 443, .code = "not_allowed"},
        fields);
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
  deny(events::Dns(), R"({"name": "docs.test"})");
  deny(events::Connection(), R"({"protocol": "tcp", "address": "10.0.0.5", "port": 5432})");
  const Json expected = json(R"([
    {"host": "api.test", "secret": "api", "allow": ["GET /issues?state=open"], "git": [{"repository": "a/b", "push": ["fix"]}],
     "graphql": {"path": "/g", "query": ["me"]}},
    {"host": "docs.test", "allow": ["GET|HEAD /**?*"]},
    {"host": "10.0.0.5", "scheme": "tcp", "port": 5432}])");
  EXPECT_EQ(must(parse_toml(routes_as_toml(suggestions.routes())))["route"], expected);
  EXPECT_EQ(suggestions.refusals().at(0).count, 4);
}

TEST_F(SuggestionsForRun, OfferNothingThatTheAgentCouldAbuse) {
  deny_request(R"({"path": "/**"})");
  deny_request(R"({"path": "/a", "query": "*"})");
  deny_request(R"({"path": "/b", "code": "secret_in_request", "reason": "it carries a secret"})");
  deny_request(R"({"path": "/c", "code": "forbidden", "reason": "a rule forbids it"})");
  deny(events::Dns(), R"({"name": "*.test"})");
  deny(events::Dns(), R"({"name": "x.vault.test"})");
  deny(events::Dns(), R"({"name": "a\"\n[files]\n\u001b.test"})");
  deny(events::Connection(), R"({"protocol": "tcp", "address": "169.254.0.7", "port": 80})");
  deny(events::Call(), R"({"tool": "delete", "arguments": {}, "rule": "rules[0]"})");
  EXPECT_EQ(suggestions.routes(), Json::array());
  EXPECT_TRUE(suggestions.calls().empty());
  ASSERT_EQ(suggestions.refusals().size(), 9U);
  EXPECT_FALSE(contains(suggestions.refusals()[6].what, "\x1b"));
}

TEST_F(SuggestionsForRun, NameTheRequestInPlaceOfItsLookUp) {
  deny(events::Dns(), R"({"name": "docs.test"})");
  deny_request(R"({"host": "docs.test", "method": "PUT", "path": "/a%2Fb", "code": "no_route"})");
  const Json expected = json(R"([{"host": "docs.test", "encoded_slashes": true, "allow": ["PUT /a%2Fb"]}])");
  EXPECT_EQ(suggestions.routes(), expected);
  ASSERT_EQ(suggestions.refusals().size(), 1U);
  EXPECT_FALSE(suggestions.is_granted(suggestions.refusals().front()));
  suggestions.add({"", events::Routes{.routes = expected}});
  EXPECT_TRUE(suggestions.is_granted(suggestions.refusals().front()));
}

TEST_F(SuggestionsForRun, PassOverTheGateAndCountAFlood) {
  Suggestions early(config);
  early.add({"", events::Dns{"probe.test"}});
  EXPECT_TRUE(early.refusals().empty());
  for (std::size_t n = 0; n <= Suggestions::max_refusals; ++n)
    deny(events::Call(), fmt::format(R"({{"tool": "t{}"}})", n));
  EXPECT_EQ(suggestions.left_out(), 1);
}

}  // namespace
}  // namespace cofferdam::config
