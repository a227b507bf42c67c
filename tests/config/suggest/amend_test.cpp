#include "config/suggest/amend.hpp"

#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "config/config_text.hpp"

namespace cofferdam::config {
namespace {

Amendment one_route() {
  return {.routes = json(R"([{"host": "b.test", "allow": ["GET /"]}])")};
}

TEST(Amending, AppendsARouteAsTheFileIsWritten) {
  const std::string mark = "\xEF\xBB\xBF";
  EXPECT_EQ(
      must(amended_text(mark + "# Ours.\r\nuse = [] # None.", one_route())),
      mark + "# Ours.\r\nuse = [] # None.\r\n\r\n[[route]]\r\nhost = \"b.test\"\r\nallow = [\"GET /\"]\r\n");
  EXPECT_EQ(
      must(amended_text("route = [\n  { host = \"a.test\", allow = [\"GET /]\"] }, # [x]\n]\n", one_route())),
      "route = [\n  { host = \"a.test\", allow = [\"GET /]\"] }, # [x]\n"
      "  { host = \"b.test\", allow = [\"GET /\"] },\n]\n");
  EXPECT_EQ(json(must(amended_text(R"({"route": []})", one_route())))["route"], one_route().routes);
}

TEST(Amending, AddsAPortWhereverNetworkIs) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "[network]\npublish = [80]\n"},
      {"[network]", "[network]\npublish = [80]"},
      {"[network] # [a]\r\nask = true\r\n", "[network] # [a]\r\npublish = [80]\r\nask = true\r\n"},
      {"[network]\npublish = [] # ]\n", "[network]\npublish = [80] # ]\n"},
      {"[network]\npublish = [ # ]\n 1 ]\n", "[network]\npublish = [ # ]\n 1 , 80]\n"},
      {"# A.\nnetwork.ask = true\n", "# A.\nnetwork.publish = [80]\nnetwork.ask = true\n"},
      {"network = { ask = true }\n", "network = { publish = [80], ask = true }\n"},
      {"network = {}\n", "network = {publish = [80]}\n"},
      {"[network.connect_to]\n", "[network.connect_to]\n\n[network]\npublish = [80]\n"},
      {"network.publish = [80]", "network.publish = [80]"},
  };
  for (const auto& [before, after] : cases) {
    const Result<std::string> amended = amended_text(before, {.ports = {80}});
    ASSERT_TRUE(amended) << before;
    EXPECT_EQ(must(parse_toml(*amended)), must(parse_toml(after))) << before;
    EXPECT_EQ(replace_all(*amended, "\n", "").size(), replace_all(after, "\n", "").size()) << *amended;
  }
}

TEST(Amending, TwiceIsOnce) {
  const std::string once = must(amended_text("", one_route()));
  EXPECT_EQ(must(amended_text(once, one_route())), once);
}

TEST(Amending, NamesWhatItCannotRead) {
  EXPECT_TRUE(contains(error_of(amended_text(std::string_view("\xFF\xFE#\0\n\0", 6), one_route())), "UTF-8"));
  EXPECT_TRUE(contains(error_of(amended_text("[broken", one_route())), "invalid TOML"));
  for (const char* text : {R"({"route": 1})", "network = 1", "network.publish = 80", "[1]"})
    EXPECT_FALSE(amended_text(text, one_route())) << text;
}

}  // namespace
}  // namespace cofferdam::config
