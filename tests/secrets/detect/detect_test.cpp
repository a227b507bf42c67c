#include "secrets/detect/detect.hpp"

#include <random>

#include "base/text/text.hpp"
#include "secrets/made_up_tokens.hpp"
#include "secrets/secret.hpp"
#include "support/testing.hpp"

namespace cofferdam::secrets {
namespace {

std::string detected_kinds(std::string_view text, std::string_view path = "notes.txt") {
  std::vector<std::string> kinds;
  for (const Detection& detection : detect(text, path)) kinds.push_back(detection.finding.kind);
  return join(kinds, " ");
}

std::string detectable_jwt(std::string_view claims) {
  return fmt::format("{}.{}.{}", to_base64url(R"({"alg":"HS256"})"), to_base64url(claims), made_up_text(43));
}

std::string made_up_pem(std::string_view label, std::string_view line_end = "\n") {
  return fmt::format("-----BEGIN {0}-----{1}{2}{1}{3}{1}Qw=={1}-----END {0}-----{1}", label, line_end,
                     made_up_text(64, 1), made_up_text(64, 2));
}

TEST(Detect, KnowsTheProviders) {
  const auto hex = [](std::size_t size) { return made_up_text(size, 0, "0123456789abcdef"); };
  const std::vector<std::pair<std::string, std::string>> tokens = {
      {"AKIA" + made_up_text(16, 0, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"), "aws-access-key"},
      {"AIza" + made_up_text(35), "google-api-key"},
      {"ya29." + made_up_text(120), "google-access-token"},
      {made_up_github_token(), "github-token"},
      {"github_pat_" + made_up_text(22) + "_" + made_up_text(59), "github-token"},
      {"glpat-" + made_up_text(20), "gitlab-token"},
      {"glpat-" + made_up_text(27) + ".01." + made_up_text(9), "gitlab-token"},
      {"sk-ant-api03-" + made_up_text(95), "anthropic-key"},
      {"sk-proj-" + made_up_text(156), "openai-key"},
      {"sk-" + made_up_text(48), "openai-key"},
      {"hf_" + made_up_text(34), "huggingface-token"},
      {"xoxb-1234567890-1234567890-" + made_up_text(24), "slack-token"},
      {"sk_live_" + made_up_text(24), "stripe-key"},
      {"npm_" + made_up_text(36), "npm-token"},
      {"pypi-" + made_up_text(150), "pypi-token"},
      {"hvs." + made_up_text(24), "vault-token"},
      {"dop_v1_" + hex(64), "digitalocean-token"},
      {"SG." + made_up_text(22) + "." + made_up_text(43), "sendgrid-key"},
  };
  for (const auto& [token, kind] : tokens) {
    const std::vector<Detection> found = detect("first\nuse \"" + token + "\".\n", "a.py");
    ASSERT_EQ(found.size(), 1U) << token;
    EXPECT_EQ(found[0].value, token);
    EXPECT_EQ(
        found[0].finding.to_json(),
        Json::object({{"path", "a.py"}, {"line", 2}, {"kind", kind}, {"fingerprint", fingerprint(token)}}));
  }
  EXPECT_EQ(detected_kinds("AccountName=a;AccountKey=" + made_up_text(86) + "==;"), "azure-storage-key");
}

TEST(Detect, FindsTheShortestTokenAtEveryOffset) {
  const std::string token = "AKIA" + made_up_text(16, 3, "ABCDEFGHIJKLMNOP");
  std::mt19937 random(5);
  for (std::size_t offset = 0; offset < 200; ++offset) {
    const std::string before = made_up_text(offset, static_cast<int>(random() % 1000), "ab1_-./ \n\xc3");
    EXPECT_EQ(detected_kinds(before + " " + token), "aws-access-key") << offset;
    EXPECT_EQ(detected_kinds(before + "=" + token + " " + before), "aws-access-key") << offset;
  }
}

TEST(Detect, ATokenStartsAWordOrFollowsAnEscape) {
  const std::string token = made_up_github_token();
  EXPECT_EQ(detected_kinds("line\\n" + token), "github-token");
  EXPECT_EQ(detected_kinds("user%3A" + token), "github-token");
  EXPECT_EQ(detected_kinds("task-" + made_up_text(48)), "");
  EXPECT_EQ(detected_kinds("AKIA" + made_up_text(17, 0, "ABCDEFGH")), "");
}

TEST(Detect, FindsTheSecretHalfOfAnAwsKey) {
  const std::string id = "AKIA" + made_up_text(16, 0, "ABCDEFGHIJKLMNOP");
  const std::string secret = made_up_text(20) + "/+" + made_up_text(18, 1);
  EXPECT_EQ(detected_kinds(id + "," + secret), "aws-access-key aws-secret-key");
  EXPECT_EQ(detect("aws_secret_access_key = " + secret, ".aws/credentials").at(0).value, secret);
  EXPECT_EQ(detected_kinds("digest = " + secret), "");
}

TEST(Detect, APrivateKeyHasOneFingerprintHoweverItIsWritten) {
  const std::string pem = made_up_pem("RSA PRIVATE KEY");
  const std::string print = detect(pem).at(0).finding.fingerprint;
  for (const std::string& form :
       {made_up_pem("RSA PRIVATE KEY", "\r\n"), Json(pem).dump(),
        made_up_pem("RSA PRIVATE KEY", "\\n' +\n  '"), "client-key-data: " + to_base64(pem)}) {
    EXPECT_EQ(detect(form).at(0).finding.fingerprint, print) << form;
  }
  EXPECT_EQ(detected_kinds(made_up_pem("OPENSSH PRIVATE KEY")), "private-key");
  EXPECT_EQ(detected_kinds(made_up_pem("PGP PRIVATE KEY BLOCK")), "private-key");
  EXPECT_EQ(detected_kinds(made_up_pem("CERTIFICATE") + made_up_pem("PUBLIC KEY")), "");
  EXPECT_EQ(detected_kinds(fmt::format(
                "if (text.startsWith('-----BEGIN {0}-----')) parse('-----END {0}-----')", "PRIVATE KEY")),
            "");
}

TEST(Detect, AJwtIsShortLivedUpToExactlyAnHour) {
  const Time time = from_millis(1'800'000'000'000);
  const auto long_lived = [&](std::string_view claims) {
    return detect(detectable_jwt(claims)).at(0).finding.is_long_lived(time);
  };
  EXPECT_FALSE(long_lived(R"({"exp":1700000000})"));
  EXPECT_FALSE(long_lived(R"({"exp":1800003600})"));
  EXPECT_TRUE(long_lived(R"({"exp":1800003601})"));
  EXPECT_TRUE(long_lived(R"({"exp":1e300})"));
  EXPECT_TRUE(long_lived(R"({"exp":"soon"})"));
  EXPECT_TRUE(long_lived(R"({"sub":"deploy"})"));
  EXPECT_EQ(detected_kinds(detectable_jwt(R"({"sub":"1234567890"})")), "");
}

TEST(Detect, FindsPasswordsInUrls) {
  const std::string password = made_up_text(14);
  EXPECT_EQ(detect("postgres://app:" + password + "@db.corp.test/main").at(0).value, password);
  EXPECT_EQ(detect("redis://:p%40" + password + "@[::1]:6379").at(0).value, "p@" + password);
  EXPECT_EQ(detect("amqp://app:a@" + password + "@mq.test").at(0).value, "a@" + password);
  EXPECT_EQ(detected_kinds("https://x-access-token:" + made_up_github_token() + "@git.test/a"),
            "github-token");
  for (const char* sample :
       {"user:password", "user:${TOKEN}", "user:$TOKEN", "a:%s", "git", "me:my_secret", "me:p%40ssword"}) {
    EXPECT_EQ(detected_kinds(fmt::format("https://{}@git.test/a", sample)), "") << sample;
  }
}

TEST(Detect, WhatGitWouldSendIsNeverASample) {
  const auto remote = [](const std::string& info) { return "url = https://" + info + "@git.test/a.git\n"; };
  EXPECT_EQ(detected_kinds(remote("me:secret"), "app/.git/config"), "url-password");
  EXPECT_EQ(detected_kinds(remote(made_up_text(40)), "app/.git/modules/lib/config"), "url-password");
  EXPECT_EQ(detected_kinds(remote("someone"), ".git/config"), "");
  EXPECT_EQ(detected_kinds("extraheader = AUTHORIZATION: basic " + made_up_text(60), ".git/config"),
            "credential-file");
}

TEST(Detect, ReadsTheUsualCredentialFiles) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {".netrc", "# password none\nmachine a.test login me password @\n"},
      {".pgpass", "db.test:5432:*:me:@\n"},
      {".npmrc", "always-auth=true\n//mirror.test/:_authToken=@\n"},
      {".pypirc", "[mirror]\r\npassword = @\r\n"},
      {".docker/config.json", R"({"auths":{"mirror.test":{"auth":"@"}}})"},
      {".kube/config", "users:\n- user:\n    token: @\n"},
      {".m2/settings.xml", "<server><password>@</password></server>"},
      {".vault-token", "@\n"},
      {".env.local", "PORT=3000\nexport DB_PASSWORD='@'\n"},
  };
  const std::string value = made_up_text(16);
  for (const auto& [name, form] : files) {
    const std::string content = replace_all(form, "@", value);
    const std::vector<Detection> found = detect(content, "/home/me/" + name);
    ASSERT_EQ(found.size(), 1U) << name;
    EXPECT_EQ(found[0].value, value);
    EXPECT_EQ(detected_kinds(content, "docs/setup.md"), "") << name;
  }
  EXPECT_EQ(detected_kinds("//mirror.test/:_authToken=${NPM_TOKEN}", ".npmrc"), "");
  EXPECT_EQ(detected_kinds("DB_PASSWORD=postgres", ".env"), "");
  EXPECT_EQ(detected_kinds("API_KEY=" + value, ".env.example"), "");
}

TEST(Detect, PassesOverSamplesAndPlaceholders) {
  for (const std::string& text :
       {"ghp_" + std::string(36, 'x'), std::string("AKIAIOSFODNN7") + "EXAMPLE", make_placeholder("ghp_"),
        "ghp_" + made_up_text(32) + std::string(placeholder_mark), make_placeholder("sk-ant-api03-"),
        "https://me:" + make_placeholder() + "@git.test",
        std::string("hvs.default_lease_duration_in_seconds")}) {
    EXPECT_EQ(detected_kinds(text, ".git/config"), "") << text;
  }
}

TEST(Detect, KeysThatPublishersShipCountOnlyOutsidePackages) {
  const std::string key = "AIza" + made_up_text(35);
  EXPECT_EQ(detected_kinds(key, "src/map.js"), "google-api-key");
  EXPECT_EQ(detected_kinds(key, "node_modules/map/index.js"), "");
  EXPECT_EQ(detected_kinds(made_up_github_token(), "node_modules/map/index.js"), "github-token");
}

TEST(Detect, AVariableCountsByItsValueOrByItsName) {
  EXPECT_EQ(detect_variable("NOTE", made_up_github_token()).at(0).finding.place(), "$NOTE");
  EXPECT_EQ(detect_variable("DEPLOY_TOKEN", made_up_text(24)).at(0).finding.kind, "named-secret");
  EXPECT_TRUE(detect_variable("BUILD_ID", made_up_text(24)).empty());
  EXPECT_TRUE(detect_variable("DEPLOY_TOKEN", make_placeholder()).empty());
  EXPECT_TRUE(detect_variable("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key-2024.json").empty());
  EXPECT_TRUE(detect_variable("OLDPWD", "Projects2024/app").empty());
}

TEST(Detect, RepeatedMarkersDoNotMakeItQuadratic) {
  for (const char* piece :
       {"@", "://a:b", "://a:b@", "eyJ-", "eyJa.", "ghs_", "-BEGIN PRIVATE KEY-----",
        "token=", "LS0tLS1CRUdJTi/", "aws_session_token=", "token={", "sl.", "QUFB", "bot_token=a", "a8Q~"}) {
    std::string text;
    while (text.size() < 200'000) text += piece;
    const Deadline patience(Millis(20'000));
    detect(text, ".npmrc");
    EXPECT_FALSE(patience.passed()) << piece;
  }
}

}  // namespace
}  // namespace cofferdam::secrets
