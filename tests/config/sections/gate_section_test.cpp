#include "config/sections/gate_section.hpp"

#include "base/json/document.hpp"
#include "support/testing.hpp"

namespace cofferdam::config {
namespace {

Result<Config> read_gate_toml(const Scratch& scratch, std::string_view text) {
  return read_config(TRY(parse_toml(text)), scratch.host.directory, scratch.host);
}

TEST(GateSection, ReadsCanariesAndContacts) {
  const Scratch scratch;
  scratch.write("page.sh", "");
  const Config config = must(read_gate_toml(scratch, R"(
    canary = [{host = "Vault.corp.test."}, {file = "~/.aws/credentials", action = "freeze"}]
    alert = [{contact = "a", pagerduty = "file:key"}, {contact = "b", command = ["./page.sh", "now"]}])"));
  EXPECT_EQ(config.gate->canaries.at(0).place, "vault.corp.test");
  EXPECT_EQ(config.gate->canaries.at(1).place, scratch.host.home + "/.aws/credentials");
  EXPECT_EQ(config.gate->canaries.at(1).response, alerts::Response::freeze);
  EXPECT_EQ(config.gate->contacts.at(0).routing_key, "file:" + scratch.path("key"));
  EXPECT_EQ(config.referenced, std::vector{scratch.path("page.sh")});
}

TEST(GateSection, NamesEachFault) {
  const Scratch scratch;
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"canary = [{}]", "exactly one of"},
      {"canary = [{host = 'a.test', env = 'A'}]", "exactly one of"},
      {"canary = [{host = 'https://a.test'}]", "host name"},
      {"canary = [{host = 'a.test'}, {host = 'A.test'}]", "twice"},
      {"canary = [{env = 'A', value = 'elevenchars'}]", "at least 12"},
      {"canary = [{file = 'a', content = 'no key'}]", "{value}"},
      {"alert = [{contact = 'a'}]", "exactly one of"},
      {"alert = [{webhook = 'https://a.test'}]", "contact"},
      {"alert = [{contact = 'a', webhook = 'a.test/hook'}]", "URL"},
      {"alert = [{contact = 'a', webhok = 'https://a.test'}]", "did you mean `webhook`"},
      {"gate.accept = ['abc']", "16 hex digits"},
      {"gate.acknowledge_within = '5m'", "needs an [[alert]]"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_TRUE(contains(error_of(read_gate_toml(scratch, text)), message)) << text;
}

}  // namespace
}  // namespace cofferdam::config
