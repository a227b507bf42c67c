#include "config/config.hpp"

#include "base/text.hpp"
#include "config/config_text.hpp"
#include "config/network_section.hpp"
#include "config/sandbox_section.hpp"
#include "config/secrets_section.hpp"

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
