#include "config/sections/config.hpp"

#include "base/text/text.hpp"
#include "config/config_text.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"

namespace cofferdam::config {
namespace {

TEST(ConfigFile, ReadsTheFirstFormatHoweverItWasSaved) {
  const Scratch scratch;
  const std::string text = must(read_file("tests/fixtures/config-v1.toml"));
  const Config config = must(config_from_toml(scratch, text));
  EXPECT_EQ(config.sandbox->read, std::vector{scratch.host.home + "/notes"});
  EXPECT_EQ(config.sandbox->set.at("GREETING"), "grüß dich");
  EXPECT_EQ(config.network->broker.routes.at(0).auth.header, "x-token");
  EXPECT_EQ(config.secrets->find("tracker")->source.oauth->client_id, "cli");
  EXPECT_EQ(must(config_from_toml(scratch, "\xef\xbb\xbf" + replace_all(text, "\n", "\r\n\r\n"))).document,
            config.document);
}

TEST(ConfigFile, RefusesARestrictionThatTheBrokerWouldIgnore) {
  const Scratch scratch;
  const auto rule = [](std::string_view effect, std::string_view tool) {
    return fmt::format("[[rules]]\neffect = '{}'\ntool = '{}'\n", effect, tool);
  };
  for (const char* tool : {"http.request", "git.push", "git.*", "git*", "graphql.field", "tcp.connect"}) {
    for (const char* effect : {"forbid", "ask"}) {
      const std::string error = error_of(config_from_toml(scratch, rule(effect, tool)));
      EXPECT_TRUE(contains(error, ":3") && contains(error, "[[route.rules]]")) << error;
    }
  }
  for (const char* tool : {"*", "git_*", "github.*", "*git.status"})
    EXPECT_TRUE(config_from_toml(scratch, rule("forbid", tool))) << tool;
  scratch.write("more.toml", rule("forbid", "git.push"));
  for (const char* text : {"policy.file = 'more.toml'", "policy.organisation = 'more.toml'"})
    EXPECT_TRUE(contains(error_of(config_from_toml(scratch, text)), "more.toml:3")) << text;
}

TEST(ConfigFile, IsFoundUpToTheTopOfTheCheckoutAndNoFurther) {
  Scratch scratch;
  const std::string outer = scratch.write(config_file_name, "");
  scratch.write(".git/HEAD", "");
  scratch.write("src/deep/file", "");
  scratch.write("vendor/other/.git/HEAD", "");
  Environment host = scratch.host;
  host.directory = scratch.path("src/deep");
  EXPECT_EQ(find_config(host), outer);
  host.directory = scratch.path("vendor/other");
  EXPECT_EQ(find_config(host), std::nullopt);
}

}  // namespace
}  // namespace cofferdam::config
