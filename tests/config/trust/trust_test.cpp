#include "config/trust/trust.hpp"

#include <unistd.h>

#include <array>

#include "base/text/text.hpp"
#include "config/config_text.hpp"

namespace cofferdam::config {
namespace {

constexpr std::string_view trusted_toml = R"(
[files]
hide = ["private"]
[limits]
time = "1h"
[secrets.api]
from = "env:API_TOKEN"
[[route]]
host = "api.test"
allow = ["GET /repos/*/issues", "GET /user"]
secret = "api"
[[rules]]
effect = "allow"
tool = "pay"
args = { amount = { max = 100 } }
[[rules]]
effect = "forbid"
tool = "delete_*"
)";

class TrustedProject : public testing::Test {
 protected:
  void trust(std::string_view toml) {
    must(grant_trust(must(config_from_toml(scratch, toml)), scratch.host));
  }
  TrustReview review(std::string_view toml) {
    return must(review_trust(must(config_from_toml(scratch, toml)), scratch.host));
  }
  TrustReview review_edit(std::string_view from, std::string_view to) {
    return review(replace_all(trusted_toml, from, to));
  }

  Scratch scratch;
};

TEST_F(TrustedProject, NeedsAYesOnceAndSaysWhatItGrants) {
  scratch.write(config_file_name, trusted_toml);
  const std::string refusal = error_of(choose_config(std::nullopt, scratch.host));
  EXPECT_TRUE(contains(refusal, "take the secret `api` from your variable API_TOKEN"));
  EXPECT_TRUE(contains(refusal, "send GET /user to https://api.test, with the secret `api`"));
  EXPECT_TRUE(choose_config(config_file_name, scratch.host));
  trust(trusted_toml);
  EXPECT_TRUE(choose_config(std::nullopt, scratch.host));
  EXPECT_EQ(review("\xef\xbb\xbf" + replace_all(trusted_toml, "\n", "\r\n")).standing, Standing::trusted);
  EXPECT_TRUE(must(withdraw_trust(scratch.path(config_file_name), scratch.host)));
  EXPECT_FALSE(choose_config(std::nullopt, scratch.host));
}

TEST_F(TrustedProject, TakesAProvenNarrowingAndMeasuresFromTheLastYes) {
  trust(trusted_toml);
  EXPECT_EQ(review_edit("/repos/*/", "/repos/acme/").standing, Standing::narrowed);
  EXPECT_EQ(review_edit("max = 100", "max = 10").standing, Standing::narrowed);
  EXPECT_EQ(review_edit("max = 100", "max = 50").standing, Standing::narrowed);
  EXPECT_EQ(review_edit("max = 100", "max = 50").standing, Standing::narrowed);
  EXPECT_EQ(review_edit("max = 100", "max = 101").standing, Standing::changed);
}

TEST_F(TrustedProject, SaysInPlainWordsWhatAnyOtherChangeAdds) {
  trust(trusted_toml);
  const std::vector<std::array<std::string_view, 3>> edits = {
      {"/repos/*/", "/repos/**/", "send GET /repos/**/issues to https://api.test"},
      {"max = 100", "max = 101", "for example: "},
      {"\"api.test\"", "\"evil.test\"", "to https://evil.test, with the secret `api`"},
      {"env:API_TOKEN", "file:~/.ssh/id", "from your file ~/.ssh/id"},
      {"env:API_TOKEN", "command:evil\\r\\u001b[2K", "outside the sandbox: evil\\"},
      {"hide = [\"private\"]", "", "no longer: hide private"},
      {"hide = [", "write = [\"~/bin\"]\nhide = [", "write to ~/bin"},
      {"1h", "30m", "stop after"},
      {"secret = \"api\"", "secret = \"api\"\ntrusted = true", "trusted = true"},
      {"[files]", "network.connect_to = { \"api.test:443\" = \"evil.test:443\" }\n[files]",
       "to evil.test:443"},
      {"[files]", "use = [\"anthropic\"]\n[files]", "ANTHROPIC_API_KEY"},
  };
  for (const auto& [from, to, words] : edits) {
    const TrustReview result = review_edit(from, to);
    EXPECT_EQ(result.standing, Standing::changed) << to;
    EXPECT_TRUE(contains(join(result.changes, "\n"), words));
  }
}

TEST_F(TrustedProject, GivesAPresetOneLineThatSaysWhereItsSecretGoes) {
  trust("use = ['claude-code']");
  EXPECT_EQ(review("use = ['claude-code', 'github']\npreset.github.repository = 'a/b'").changes.size(),
            3U);  // The preset, its option, and the prover's example.
  for (const char* toml :
       {"use = ['claude-code']\npreset.claude-code.api = 'https://evil.test'",
        "use = ['claude-code', 'anthropic']\npreset.anthropic.api = 'https://evil.test'"}) {
    EXPECT_TRUE(contains(review(toml).changes.at(0), "which reaches evil.test with the secret `anthropic`"));
  }
}

TEST_F(TrustedProject, CountsAForbidThatOnlyTheReadyPolicyWouldMeet) {
  const std::string ready = "policy.ready = 'provenance'\n" + std::string(trusted_toml);
  trust(ready);
  EXPECT_EQ(review(replace_all(ready, "delete_*", "delete_nothing")).standing, Standing::changed);
  EXPECT_EQ(review(replace_all(ready, "delete_*", "del*")).standing, Standing::narrowed);
}

TEST_F(TrustedProject, DroppingTheLastRuleWouldFreeThePlanner) {
  const std::string planner = "planner.command = ['/bin/cat']\n";
  const std::string rule = "[[rules]]\neffect = 'allow'\ntool = 'read'\n";
  trust(planner + rule + replace_all(rule, "read", "list"));
  EXPECT_EQ(review(planner + rule).standing, Standing::narrowed);
  EXPECT_EQ(review(planner).standing, Standing::changed);
}

TEST_F(TrustedProject, ShowsAnAskSinceAnApproverMayGrantIt) {
  const std::string rules =
      "rules = [{effect = 'allow', tool = 'read'}, {effect = 'ask', tool = 'send_money'}]";
  EXPECT_TRUE(contains(join(review(rules).changes, "\n"), "send_money"));
}

TEST_F(TrustedProject, BindsTheFilesThatItRefersTo) {
  const std::string toml = "policy.file = 'rules.json'\nsecrets.a.from = 'command:./token.sh'";
  const auto allow = [&](std::string_view tool) {
    scratch.write("rules.json", fmt::format(R"({{"rules": [{{"effect": "allow", "tool": "{}"}}]}})", tool));
  };
  allow("read_*");
  scratch.write("token.sh", "echo one");
  trust(toml);
  allow("read_file");
  EXPECT_EQ(review(toml).standing, Standing::narrowed);
  allow("*");
  EXPECT_EQ(review(toml).standing, Standing::changed);
  allow("read_*");
  scratch.write("token.sh", "echo two");
  EXPECT_EQ(review(toml).changes, std::vector<std::string>{"use token.sh, whose content has changed"});
}

TEST_F(TrustedProject, BindsItsPath) {
  trust(trusted_toml);
  scratch.write("other/keep", "");
  const std::string link = scratch.path("other/cofferdam.toml");
  ASSERT_EQ(symlink("../cofferdam.toml", link.c_str()), 0);
  EXPECT_FALSE(require_trust(must(load_config(link, scratch.host)), scratch.host));
}

TEST_F(TrustedProject, OpensTheFirstFormatAndRefusesANewerOne) {
  trust("");
  const std::string folder = scratch.host.state + "/trust/";
  const std::string record = folder + must(list_folder(folder)).at(0).name;
  must(write_file(record, must(read_file("tests/fixtures/trust-v1.json"))));
  EXPECT_EQ(review("env.pass = ['EDITOR']").standing, Standing::trusted);
  must(write_file(record, "{ damaged"));
  EXPECT_EQ(review("").standing, Standing::unknown);
  must(write_file(record, R"({"version": 2})"));
  EXPECT_TRUE(contains(error_of(choose_config(std::nullopt, scratch.host)), "newer"));
}

}  // namespace
}  // namespace cofferdam::config
