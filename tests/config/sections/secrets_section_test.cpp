#include "config/sections/secrets_section.hpp"

#include "config/config_text.hpp"

namespace cofferdam::config {
namespace {

TEST(SecretsSection, NamesTheLineAndTheCauseOfAFault) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"from = 'the-value-itself'", ":2: `from` in [secrets.a] must be env:NAME"},
      {"from = 'env:$TOKEN'", "with no $"},
      {"form = 'env:TOKEN'", "did you mean `from`?"},
      {"from = 'env:T'\nenv = 'A=B'", ":3: `env`"},
      {"from = 'env:T'\nfile = '/etc/passwd'", "starting with ~/"},
      {"from = 'env:T'\nfile = '~/../x'", "starting with ~/"},
      {"from = 'env:T'\nrefresh = '5m'", "is for a command"},
      {"from = 'env:T'\noauth = {}", "needs a file"},
      {"from = 'file:t'\nfield = 'a'\noauth = { token_url = 'http://a.test', refresh_field = 'r' }",
       "https://"},
      {"from = 'env:T'\nenv = 'T'\n[secrets.b]\nfrom = 'env:U'\nenv = 'T'", "both set T"},
      {"from = 'env:T'\n[secrets." + std::string(65, 'n') + "]\nfrom = 'env:T'", "cannot name a secret"},
  };
  for (const auto& [toml, cause] : cases) {
    const std::string message = error_of(config_from_toml(Scratch(), "[secrets.a]\n" + toml));
    EXPECT_TRUE(contains(message, cause));
    EXPECT_FALSE(contains(message, "the-value-itself"));
  }
}

TEST(SecretsSection, BindsTheScriptsOfACommandAndHidesItsData) {
  const Scratch scratch;
  const std::string script = scratch.write("tools/token.py", "");
  const std::string data = scratch.write("vault.json", "");
  const Config config = must(config_from_toml(
      scratch, "secrets.a.from = 'command:/bin/sh -c \"python3 tools/token.py <vault.json\"'"));
  EXPECT_EQ(config.referenced, std::vector{script});
  EXPECT_EQ(config.secrets->find("a")->holders, std::vector{data});
}

}  // namespace
}  // namespace cofferdam::config
