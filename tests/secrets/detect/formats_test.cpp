#include "secrets/detect/formats.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"
#include "secrets/detect/table.hpp"
#include "secrets/made_up_tokens.hpp"
#include "secrets/scan/file.hpp"
#include "support/testing.hpp"

namespace cofferdam::secrets {
namespace {

std::string kinds_in(std::string_view bytes, std::string_view path = "notes.txt") {
  std::vector<std::string> kinds;
  for (const Detection& detection : ContentSearch().search(bytes, role_of(path)))
    kinds.push_back(detection.finding.kind);
  return join(kinds, " ");
}

std::string widened(std::string_view text, std::size_t width, bool big_endian) {
  std::string wide;
  for (const char c : text) wide += std::string(width - 1, '\0').insert(big_endian ? width - 1 : 0, 1, c);
  return wide;
}

TEST(Formats, EveryRowIsFoundAtItsShortestAndLongest) {
  int seed = 0;
  for (const rules::TokenFormat& format : rules::token_formats()) {
    for (const bool longest : {false, true}) {
      std::string token;
      for (const rules::FormatPiece& piece : format.pieces) {
        std::string letters(piece.text);
        if (letters.contains('0')) std::erase_if(letters, [](char c) { return !rules::is_alnum(c); });
        token +=
            piece.letters == 0 ? piece.text : made_up_text(longest ? piece.max : piece.min, ++seed, letters);
      }
      const std::string name =
          format.named.empty() ? "it" : std::string(split(format.named, ',')[0]) + "_token";
      EXPECT_EQ(kinds_in(name + " = '" + token + "'\n"), format.kind) << token;
      if (!format.named.empty()) {
        EXPECT_EQ(kinds_in("other_token = '" + token + "'\n"), "") << token;
      }
    }
  }
}

TEST(Formats, TheTablesHaveNoUnknownWord) {
  for (const auto& row : table_rows("formats.txt")) {
    for (std::size_t at = 2; at < row.size(); ++at)
      EXPECT_TRUE(row[at] == "label" || row[at] == "shipped" || row[at] == "random" ||
                  row[at].starts_with("named="))
          << row[at];
  }
  for (const auto& row : table_rows("places.txt")) {
    EXPECT_TRUE(std::ranges::count(enum_names(FileRole{}), row[0]) > 0 || row[0] == "tests" ||
                row[0] == "built" || row[0] == "local")
        << row[0];
    for (const std::string_view word : row) EXPECT_EQ(word, lower(word));
  }
}

TEST(Formats, CodeThatBeginsLikeATokenIsNone) {
  for (const char* code :
       {"fw_configurationManagerFactory", "rnd_generateNextIntegerBetweenBounds",
        "secret_getTheSecretFromTheEnvironmentOrElseTheDisk", "datadog_key = settings.datadog_key",
        "cloudflare_token = readTheCloudflareTokenFromTheEnvironment"}) {
    EXPECT_EQ(kinds_in(code), "") << code;
  }
}

TEST(Formats, WhatEveryReaderOfTheManualHasIsNone) {
  EXPECT_EQ(kinds_in("AccountKey=Eby8vdM02xNOcqFl" + made_up_text(70) + "=="), "");
  EXPECT_EQ(kinds_in("https://jo:a%20secret@a.test"), "");
}

TEST(Encodings, WideTextIsFoundAtAnyOffset) {
  const std::string token = made_up_github_token();
  for (const std::size_t width : {2, 4}) {
    for (const bool big_endian : {false, true}) {
      for (const char* before : {"", "A=b\n", "A=bc\n", "A=b", "MZ_PORT=3000\n", "\xff\xfe", "\xfe\xff"}) {
        for (const char* after : {"", "\r\n"}) {
          const auto found =
              ContentSearch().search(before + widened(token + after, width, big_endian), FileRole::settings);
          ASSERT_EQ(found.size(), 1U) << width << big_endian << before << after;
          EXPECT_EQ(found[0].value, token);
        }
      }
    }
  }
  EXPECT_FALSE(is_opaque_content("MZ_PORT=3000\n" + widened(token, 2, false)));
  EXPECT_EQ(kinds_in(widened("\xff"
                             "A=1\r\n",
                             2, false) +
                     "B=" + token),
            "github-token");
  EXPECT_EQ(kinds_in(widened("DB_PASSWORD=" + made_up_text(20), 2, false), ".env"), "named-secret");
}

TEST(Encodings, Base64IsLookedInto) {
  const std::string token = made_up_github_token();
  EXPECT_EQ(kinds_in("data:\n  it: " + to_base64(token)), "github-token");
  EXPECT_EQ(kinds_in("Authorization: Basic " + to_base64("me:" + token)), "github-token");
  EXPECT_EQ(kinds_in("A=" + to_base64(to_base64(R"({"it": ")" + token + "\"}"))), "github-token");
  EXPECT_EQ(kinds_in(to_base64("some words that come before it: " + token + "\n").insert(76, "\n")),
            "github-token");
  EXPECT_EQ(kinds_in(to_base64("only some ordinary words of text")), "");
}

TEST(Encodings, AKnownValueIsFoundInAnySpelling) {
  const ContentSearch search({"open sesame/seed", "pin1"});
  for (const std::string& text :
       {to_base64("me:open sesame/seed"), to_hex("open sesame/seed"), std::string("open%20sesame%2Fseed"),
        widened("open sesame/seed", 2, true)}) {
    const auto found = search.search(text, FileRole::ordinary);
    ASSERT_EQ(found.size(), 1U) << text;
    EXPECT_TRUE(found[0].value == "open sesame/seed" && found[0].finding.encoded);
  }
  EXPECT_EQ(search.search("a pin1", FileRole::ordinary).size(), 1U);
}

TEST(Names, CodeInAFolderOfSecretsIsNoSecret) {
  for (const char* line : {"  std::optional<Secret> value(std::string_view name) const;",
                           "  std::optional<TokenSpan> match(std::string_view text, std::size_t at) const;",
                           "token = fetch_v2(Kind::X509,n);"})
    EXPECT_EQ(kinds_in(line, "src/secrets/keyring.hpp"), "") << line;
  EXPECT_EQ(kinds_in("<password>" + made_up_text(20) + "</password>", "app.config"), "named-secret");
  EXPECT_EQ(kinds_in("PASSWORD = '" + made_up_text(20) + "'", "secrets.py"), "named-secret");
}

TEST(Names, OrdinaryFilesOfSettingsAreRead) {
  const std::string line = "DB_PASSWORD=" + made_up_text(20) + "\n";
  for (const char* path :
       {".env-production", ".env_prod", "prod.env", "env.staging", ".ENV", "secrets.ini", "secrets.prod.yaml",
        "app/config.ini", "application-prod.properties", "docker-compose.yml", "appsettings.Production.json",
        "prod.tfvars", ".dev.vars", ".zshrc", "secrets/db", ".mcp.json"}) {
    EXPECT_EQ(kinds_in(line, path), "named-secret") << path;
  }
  for (const char* path :
       {".env.example", ".env-sample", "config.example.toml", "main.py", "node_modules/a/config.yml"})
    EXPECT_EQ(kinds_in(line, path), "") << path;
  EXPECT_EQ(kinds_in("POSTGRES_PASSWORD: LocalDevelopment2024", "compose.yml"), "");
  EXPECT_EQ(kinds_in("token = base64.urlsafe_b64encode(raw)", "secrets.py"), "");
}

TEST(Names, ASecretsWordMayStandAnywhereUnlessTheValueIsOnlyAboutIt) {
  const std::string value = made_up_text(24);
  for (const char* name : {"DB_PASSWORD_PROD", "PASSWORD2", "TOKEN_FOR_CI", "apiKeyLive", "SMTP_PASS_OLD",
                           "MAPS_KEY", "AWS_SECRET_ACCESS_KEY_2", "PGPASSWORD", "ID_TOKEN"})
    EXPECT_EQ(detect_variable(name, value).size(), 1U) << name;
  for (const char* name : {"TOKEN_URL", "PASSWORD_HASH", "API_KEY_ID", "SECRET_NAME", "TOKENIZER",
                           "CACHE_KEY", "GPG_KEY", "NEXT_PUBLIC_MAPS_KEY", "nextPageToken", "KEYBOARD"})
    EXPECT_EQ(detect_variable(name, value).size(), 0U) << name;
}

TEST(Names, GeneratedPasswordsAreFoundWhateverTheirAlphabet) {
  const std::string alnum = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  for (const auto& [letters, least] :
       std::vector<std::pair<std::string, int>>{{alnum, 500},
                                                {"0123456789abcdef", 490},
                                                {alnum + "!#$%&()*+,-.:;<=>?@[]^_{|}~", 475},
                                                {alnum.substr(0, 26), 400}}) {
    int found = 0;
    for (int seed = 0; seed < 500; ++seed)
      found += kinds_in("DB_PASSWORD=" + made_up_text(20, seed, letters), ".env").empty() ? 0 : 1;
    EXPECT_GE(found, least) << letters;
  }
}

}  // namespace
}  // namespace cofferdam::secrets
