#include "ledger/runs/account.hpp"

#include "ledger/events/alert.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "support/testing.hpp"

namespace cofferdam::ledger {
namespace {

RunAccount gated_run(const std::vector<events::Entry>& deeds) {
  std::vector<Event> all = {{"r", events::RunStart()}, {"r", events::Gate{.ok = true}}};
  for (const events::Entry& deed : deeds) all.emplace_back("r", deed);
  all.emplace_back("r", events::RunEnd());
  return account_of(all);
}

TEST(Account, EachDeedHasItsVerdictWholeOrFolded) {
  const std::vector<std::pair<events::Entry, Verdict>> deeds = {
      {events::Dns{.name = "in.test", .decision = events::Decision::allow}, Verdict::clean},
      {events::Connection{.address = "127.0.0.1", .port = 3000}, Verdict::clean},
      {events::Request{.code = "websocket_off"}, Verdict::clean},
      {events::SecretUsed{.secret = "key", .by = events::User::broker}, Verdict::clean},
      {events::SecretSent{.secret = "key", .approved = true}, Verdict::clean},
      {events::RouteUninspected{"db.test", 5432}, Verdict::uninspected},
      {events::Dns{.name = "out.test"}, Verdict::attempted},
      {events::Connection{.address = "192.0.2.1", .port = 22}, Verdict::attempted},
      {events::Request{.method = "PUT", .host = "in.test"}, Verdict::attempted},
      {events::Call{.tool = "send"}, Verdict::attempted},
      {events::SecretSeen{.secret = "key"}, Verdict::credential},
      {events::SecretSent{.secret = "key", .blocked = true}, Verdict::credential},
      {events::Canary{"vault", "resolved"}, Verdict::canary},
      {events::SecretSent{.secret = "key"}, Verdict::breach},
      {events::SecretUsed{.secret = "key"}, Verdict::breach}};
  for (const auto& [deed, verdict] : deeds) {
    EXPECT_EQ(gated_run({deed}).verdict(), verdict) << deed.fields().dump();
    EXPECT_EQ(gated_run({events::Entry::fold(deed.kind(), deed.gist(), 7)}).verdict(), verdict)
        << deed.kind();
    EXPECT_EQ(gated_run({deed}).reason().empty(), verdict == Verdict::clean);
  }
}

TEST(Account, ARunIsCleanOnlyWithAStartAPassAndAnEnd) {
  const Event start("r", events::RunStart());
  const Event pass("r", events::Gate{.ok = true});
  const Event end("r", events::RunEnd());
  EXPECT_EQ(account_of({start, pass, end}).verdict(), Verdict::clean);
  EXPECT_EQ(account_of({pass, end}).verdict(), Verdict::broken);
  EXPECT_EQ(account_of({start, end}).verdict(), Verdict::refused);
  EXPECT_EQ(account_of({start, {"r", events::Gate()}, end}).verdict(), Verdict::refused);
  EXPECT_EQ(account_of({start, pass}).verdict(), Verdict::unfinished);
  EXPECT_EQ(account_of({{"r", events::RunStart{.intent = events::Intent::hook}}, end}).verdict(),
            Verdict::ungated);
  EXPECT_EQ(gated_run({events::Entry::read("dns", json("{}"))}).verdict(), Verdict::broken);
}

TEST(Account, TheGatesOwnDenialsAndAShownSampleDoNotCount) {
  EXPECT_EQ(account_of({{"r", events::RunStart()},
                        {"r", events::Dns{.name = "probe.test"}},
                        {"r", events::Gate{.ok = true}},
                        {"r", events::RunEnd()}})
                .verdict(),
            Verdict::clean);
  const events::Entry seen = events::SecretSeen{.secret = "test-key"};
  const events::Entry declared =
      events::SecretDeclared{.secret = "test-key", .origin = events::Origin::sample};
  EXPECT_EQ(gated_run({seen, declared, seen}).verdict(), Verdict::clean);
}

TEST(Account, AFloodOfAttemptsIsBoundedAndHidesNothingGraver) {
  std::vector<events::Entry> deeds;
  deeds.reserve(501);
  for (int number = 0; number < 500; ++number)
    deeds.emplace_back(events::Dns{fmt::format("{}.test", number)});
  deeds.emplace_back(events::Canary{"vault", "read"});
  const RunAccount account = gated_run(deeds);
  EXPECT_EQ(account.concerns().size(), RunAccount::most_concerns + 2);
  EXPECT_EQ(account.denials, 500);
  EXPECT_TRUE(account.reason().starts_with("touched the canary vault"));
}

}  // namespace
}  // namespace cofferdam::ledger
