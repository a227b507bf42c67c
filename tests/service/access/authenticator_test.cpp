#include "service/access/authenticator.hpp"

#include "base/text/encoding.hpp"
#include "service/access/throttle.hpp"
#include "service/sandboxes/user_store.hpp"
#include "support/testing.hpp"

namespace cofferdam::service {
namespace {

class Logins : public testing::Test {
 protected:
  std::string token_until(std::optional<Time> expires) {
    return must(tokens.create({.user = "ann", .roles = {Role::user}, .expires = expires}));
  }

  const Scratch scratch;
  const Tokens tokens{scratch.host.state};
  Authenticator authenticator{tokens, nullptr};
  const Time start = now();
};

TEST_F(Logins, ATokenEndsAtItsExpiry) {
  const std::string token = token_until(start + Millis(10));
  EXPECT_EQ(must(authenticator.identify(token, start + Millis(9))).user, "ann");
  EXPECT_TRUE(contains(error_of(authenticator.identify(token, start + Millis(10))), "expired"));
  EXPECT_FALSE(authenticator.identify(token + "0", start));
  EXPECT_FALSE(authenticator.identify(sha256_hex(token), start));
}

TEST_F(Logins, ASessionNeverOutlivesWhatOpenedIt) {
  const std::string brief = must(authenticator.open_session(token_until(start + Millis(10)), start));
  EXPECT_FALSE(authenticator.identify(brief, start + Millis(10)));

  const std::string token = token_until(std::nullopt);
  const std::string session = must(authenticator.open_session(token, start));
  const Time end = start + Authenticator::session_lifetime;
  EXPECT_FALSE(authenticator.identify(must(authenticator.open_session(session, end - Millis(1))), end));
  EXPECT_TRUE(authenticator.identify(session, start));
  must(tokens.revoke(sha256_hex(token).substr(0, 12)));
  EXPECT_FALSE(authenticator.identify(session, start));
}

TEST_F(Logins, SessionsOfOneUserAreBounded) {
  const std::string token = token_until(std::nullopt);
  const std::string first = must(authenticator.open_session(token, start));
  for (std::size_t more = 0; more < Authenticator::max_sessions_of_user; ++more) {
    EXPECT_TRUE(authenticator.identify(first, start));
    must(authenticator.open_session(token, start + Millis(1)));
  }
  EXPECT_FALSE(authenticator.identify(first, start));
}

TEST_F(Logins, ALinkGrantsOneSessionAndNothingElse) {
  const std::string link = authenticator.make_link("local", start);
  EXPECT_TRUE(must(authenticator.identify(link, start)).roles.empty());
  EXPECT_FALSE(authenticator.open_session(link, start + Authenticator::link_lifetime));
  const std::string session = must(authenticator.open_session(link, start));
  EXPECT_TRUE(
      must(authenticator.identify(session, start + Authenticator::link_lifetime)).has(Role::approver));
  EXPECT_FALSE(authenticator.open_session(link, start));
}

TEST_F(Logins, NoTokenCanTakeAnotherKindOfName) {
  for (const char* name : {"", "../ann", "Ann", "a b", "ann+x", "oidc-0123"}) {
    EXPECT_FALSE(tokens.create({.user = name})) << name;
  }
}

TEST(ServiceState, OpensTheFirstFormatAndRefusesANewerOne) {
  const std::string fixture = "tests/fixtures/service-1";
  const auto work = must(storage::SandboxName::parse("work"));
  const TokenRecord token = must(Tokens(fixture).find(sha256_hex("cfd_fixture")));
  EXPECT_EQ(token.identity.roles, (std::set{Role::user, Role::approver}));
  EXPECT_EQ(token.identity.expires, parse_time("2027-01-01T00:00:00Z"));
  EXPECT_EQ(must(UserStore(fixture, "ann").read(work)).wish.policy, json(R"({"rules": []})"));
  EXPECT_EQ(must(UserStore(fixture, "ann").revoked()), std::vector<std::string>{"github"});

  const Scratch scratch;
  scratch.write("service/users/ann/sandboxes/work.json", R"({"version": 2})");
  EXPECT_TRUE(contains(error_of(UserStore(scratch.path("."), "ann").read(work)), "upgrade"));
  scratch.write("service/tokens/ab.json", R"({"version": 1, "user": "ann", "expires": "soon"})");
  EXPECT_TRUE(contains(error_of(Tokens(scratch.path(".")).find("ab")), "damaged"));
}

TEST(Throttle, ABucketEmptiesAndRefillsForEachKey) {
  RateLimit limit(10, 3);
  const RateLimit::Moment start = std::chrono::steady_clock::now();
  for (int request = 0; request < 3; ++request) EXPECT_TRUE(limit.admit("ann", start));
  EXPECT_FALSE(limit.admit("ann", start + Millis(99)));
  EXPECT_TRUE(limit.admit("bob", start));
  EXPECT_TRUE(limit.admit("ann", start + Millis(100)));
  EXPECT_FALSE(limit.admit("ann", start + Millis(100)));
}

TEST(Throttle, ATicketCountsUntilItIsDropped) {
  ConcurrencyLimit limit(1);
  auto ticket = limit.take("ann");
  EXPECT_FALSE(limit.take("ann"));
  EXPECT_TRUE(limit.take("bob"));
  ticket.reset();
  EXPECT_TRUE(limit.take("ann"));
}

}  // namespace
}  // namespace cofferdam::service
