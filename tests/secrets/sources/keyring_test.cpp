#include "secrets/sources/keyring.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "secrets/sources/fetcher.hpp"
#include "secrets/sources/login_file.hpp"
#include "secrets/sources/revocations.hpp"
#include "support/testing.hpp"

namespace cofferdam::secrets {
namespace {

std::string made_up_jwt(const Json& claims) {
  return to_base64url("{}") + "." + to_base64url(claims.dump()) + ".signature";
}

/// Prints "token-number-N", where N counts its runs.
Source counting_command(const Scratch& scratch, std::optional<Millis> refresh) {
  return {.kind = Source::Kind::command,
          .where = "echo >> runs; echo token-number-$(wc -l < runs)",
          .directory = scratch.path(""),
          .refresh = refresh};
}

/// A keyring with the one key "api", and the refreshes that it reports.
struct FollowedKey {
  FollowedKey(const Scratch& scratch, const Source& source) : keyring(scratch.host, {}) {
    must(keyring.load({{"api", source}}));
  }

  void follow() {
    must(keyring.follow({.refreshed =
                             [this](const Keyring::Standing& key) {
                               const std::scoped_lock lock(mutex);
                               refreshes.push_back(key);
                               refreshed.notify_one();
                             },
                         .failed = [](const std::string&, const Error&) {},
                         .replaced = [](const std::string&) {}}));
  }

  bool refreshes_within(Millis patience) {
    std::unique_lock lock(mutex);
    return refreshed.wait_for(lock, patience, [&] { return !refreshes.empty(); });
  }

  Keyring::Standing await_refresh() {
    if (!refreshes_within(std::chrono::seconds(60))) throw std::runtime_error("no refresh");
    const std::scoped_lock lock(mutex);
    Keyring::Standing next = std::move(refreshes.front());
    refreshes.pop_front();
    return next;
  }

  std::mutex mutex;
  std::condition_variable refreshed;
  std::deque<Keyring::Standing> refreshes;
  Keyring keyring;
};

TEST(Credential, IgnoresHowAnEditorSavedIt) {
  EXPECT_EQ(must(read_credential({}, "\xef\xbb\xbf the-value\r\n\r\n")).value.reveal(), "the-value");
}

TEST(Credential, RefusesWhatCannotBeSentWithoutQuotingIt) {
  EXPECT_TRUE(read_credential({}, std::string(max_value_size, 'v')));
  for (const std::string& text : {std::string(" \n"), std::string("vvvv\nX-Evil: 1"), std::string("vvvv\x01"),
                                  std::string(max_value_size + 1, 'v'), make_placeholder("vvvv")}) {
    const auto credential = read_credential({}, text);
    ASSERT_FALSE(credential);
    EXPECT_FALSE(contains(credential.error().message, "vvvv"));
  }
  EXPECT_FALSE(contains(error_of(read_credential({.field = "a"}, "{\"vvvv")), "vvvv"));
}

TEST(Credential, ReadsFieldsAndExpiries) {
  const Source source{.field = "a.token", .expires_field = "a.until"};
  for (const Json& until : {Json(1'800'000'000), Json(1'800'000'000'000), Json("2027-01-15T08:00:00Z")}) {
    const Json document = Json::object({{"a", Json::object({{"token", "the-value"}, {"until", until}})}});
    const Credential credential = must(read_credential(source, document.pretty()));
    EXPECT_EQ(credential.value.reveal(), "the-value");
    EXPECT_EQ(credential.expires, from_millis(1'800'000'000'000));
    EXPECT_EQ(read_moment(write_moment(*credential.expires, until)), credential.expires);
  }
  EXPECT_EQ(must(read_credential({}, made_up_jwt(json(R"({"exp": 5})")))).expires, from_millis(5000));
  EXPECT_TRUE(contains(error_of(read_credential(source, R"({"a": {}})")), "no string at `a.token`"));
}

TEST(Credential, WatchesThePartsOfAnAwsKey) {
  const Credential credential = must(read_credential(
      {},
      R"({"AccessKeyId": "id", "SecretAccessKey": "made-up-secret-part", "SessionToken": "made-up-session-part"})"));
  EXPECT_EQ(credential.value.reveal(), "id:made-up-secret-part:made-up-session-part");
  ASSERT_EQ(credential.companions.size(), 2U);
  EXPECT_EQ(credential.companions[0].reveal(), "made-up-secret-part");
}

TEST(LoginFile, HoldsPlaceholdersAndTheFieldsThatWereNamed) {
  const Json real = Json::object(
      {{"token", "the-value"}, {"plan", "max"}, {"id", made_up_jwt(json(R"({"email": "a@b.test"})"))}});
  const Json login =
      fill_login(json(R"({"in": ["{placeholder}", "{source:plan}", "{other}"], "id": "{jwt:id}"})"), "P",
                 must(read_credential({.field = "token"}, real.dump())), now());
  EXPECT_EQ(login["in"], json(R"(["P", "max", "{other}"])"));
  EXPECT_TRUE(login["id"].text().ends_with(".P"));
  EXPECT_EQ(token_claims(login["id"].text())["email"], Json("a@b.test"));
}

TEST(Fetcher, SharesAShortLivedAnswerWhileItsUsersLive) {
  const Scratch scratch;
  const Source source = counting_command(scratch, std::chrono::hours(1));
  {
    Fetcher first(scratch.host);
    Fetcher second(scratch.host);
    const Credential credential = must(first.fetch(source));
    EXPECT_EQ(must(second.fetch(source)).value.reveal(), "token-number-1");
    EXPECT_EQ(must(second.fetch(source, credential.value.fingerprint())).value.reveal(), "token-number-2");
    EXPECT_EQ(must(first.fetch(source, credential.value.fingerprint())).value.reveal(), "token-number-2");
  }
  for (const FolderEntry& entry : must(list_folder(scratch.host.state + "/secrets/shared"))) {
    EXPECT_EQ(must(read_file(scratch.host.state + "/secrets/shared/" + entry.name)), "") << entry.name;
  }
}

TEST(Fetcher, SharesNothingBetweenEnvironments) {
  const Scratch scratch;
  Environment other = scratch.host;
  other.variables["PROFILE"] = "production";
  const Source source = counting_command(scratch, std::chrono::hours(1));
  Fetcher first(scratch.host);
  must(first.fetch(source));
  EXPECT_EQ(must(Fetcher(other).fetch(source)).value.reveal(), "token-number-2");
}

TEST(Fetcher, ReadsASourceOfAtMostOneMebibyte) {
  const Scratch scratch;
  const Source file{.kind = Source::Kind::file, .where = scratch.path("token")};
  const Source command{.kind = Source::Kind::command, .where = "cat token", .directory = scratch.path("")};
  std::string text = "the-value";
  text.resize(std::size_t{1} << 20, ' ');
  for (const Source& source : {file, command}) {
    scratch.write("token", text);
    EXPECT_EQ(must(Fetcher(scratch.host).fetch(source)).value.reveal(), "the-value");
    scratch.write("token", text + " ");
    const std::string error = error_of(Fetcher(scratch.host).fetch(source));
    EXPECT_TRUE(
        contains(error, source.kind == Source::Kind::file ? "limit of 1048576 bytes" : "more than 1 MiB"));
    EXPECT_FALSE(contains(error, "the-value"));
  }
}

TEST(Fetcher, GivesUpOnACommandThatHangsAndUsesNothingOfItsOutput) {
  const Scratch scratch;
  const Source hanging{.kind = Source::Kind::command, .where = "echo the-value; sleep 30"};
  const std::string error = error_of(Fetcher(scratch.host, {}, Millis(100)).fetch(hanging));
  EXPECT_TRUE(contains(error, "did not finish within " + format_duration(Millis(100))));
  EXPECT_FALSE(contains(error, "the-value"));
}

TEST(Keyring, NamesTheSecretAndTheCauseOfAFailure) {
  const Scratch scratch;
  const Source failing{
      .kind = Source::Kind::command, .where = "echo locked >&2; exit 3", .help = "Unlock it"};
  EXPECT_TRUE(contains(error_of(Keyring(scratch.host, {}).load({{"api", failing}})),
                       "exited with 3: locked. Unlock it"));
  EXPECT_TRUE(contains(error_of(Keyring(scratch.host, {}).load({{"api", {.where = "UNSET"}}})),
                       "`api` from env:UNSET: it is not set"));
}

TEST(Keyring, RenewsACommandAndGoesOnWatchingTheOldValue) {
  const Scratch scratch;
  FollowedKey key(scratch, counting_command(scratch, Millis(1)));
  key.follow();
  EXPECT_EQ(key.await_refresh().fingerprint, fingerprint("token-number-2"));
  EXPECT_TRUE(Matcher(key.keyring.watched()).find("token-number-1"));
}

TEST(Keyring, AsksAgainWhenTheServiceRefusesAValue) {
  const Scratch scratch;
  FollowedKey key(scratch, counting_command(scratch, std::nullopt));
  key.follow();
  key.keyring.suspect("api");
  key.await_refresh();
  EXPECT_EQ(key.keyring.value("api")->reveal(), "token-number-2");
}

TEST(Keyring, RefusalsRunACommandAtMostEveryThirtySeconds) {
  const Scratch scratch;
  FollowedKey key(scratch, counting_command(scratch, std::nullopt));
  key.follow();
  const Time start = now();
  key.keyring.suspect("api", start);
  key.await_refresh();
  key.keyring.suspect("api", start + Millis(29'999));
  EXPECT_FALSE(key.refreshes_within(Millis(200)));
  key.keyring.suspect("api", start + Millis(30'000));
  EXPECT_EQ(key.await_refresh().fingerprint, fingerprint("token-number-3"));
}

TEST(Keyring, WatchesTheLastEightValuesThatWereReplaced) {
  const Scratch scratch;
  const auto value = [](int number) { return fmt::format("made-up-value-{}", number); };
  FollowedKey key(scratch, {.kind = Source::Kind::file, .where = scratch.write("token", value(0))});
  key.follow();
  for (int replaced = 1; replaced <= 9; ++replaced) {
    scratch.write("token", value(replaced));
    key.await_refresh();
    const Matcher matcher(key.keyring.watched());
    EXPECT_EQ(matcher.find(value(0)).has_value(), replaced <= 8) << replaced;
    EXPECT_TRUE(matcher.find(value(1))) << replaced;
  }
}

TEST(Keyring, KeepsARevocationUntilTheFileHasANewValue) {
  const Scratch scratch;
  FollowedKey key(scratch, {.kind = Source::Kind::file, .where = scratch.write("token", "old-value")});
  key.follow();
  must(add_revocations(scratch.host, "another-name", {fingerprint("old-value")}));
  EXPECT_EQ(key.keyring.check_revocations().size(), 1U);
  EXPECT_FALSE(key.keyring.value("api"));
  must(write_file(scratch.path("token"), "new-value"));
  EXPECT_FALSE(key.await_refresh().revoked);
  EXPECT_EQ(key.keyring.value("api")->reveal(), "new-value");
}

TEST(Revocations, OpenTheFirstFormatAndFailClosedOnOthers) {
  Scratch scratch;
  scratch.host.variables["TOKEN"] = "the-value";
  const std::string path = must(scratch.host.state_folder("secrets")) + "/revoked.json";
  must(write_file(path, must(read_file("tests/fixtures/revoked-v1.json"))));
  FollowedKey key(scratch, {.where = "TOKEN"});
  EXPECT_FALSE(key.keyring.value("api"));
  EXPECT_EQ(must(remove_revocations(scratch.host, "api")), 1U);
  key.keyring.check_revocations();
  EXPECT_TRUE(key.keyring.value("api"));

  must(write_file(path, R"({"version": 2})"));
  EXPECT_TRUE(contains(error_of(load_revocations(scratch.host)), "newer"));
  must(write_file(path, "{"));
  key.keyring.check_revocations();
  EXPECT_FALSE(key.keyring.value("api"));
}

}  // namespace
}  // namespace cofferdam::secrets
