#include "config/init/import.hpp"

#include "base/text/text.hpp"
#include "config/config_text.hpp"
#include "config/sections/network_section.hpp"
#include "policy/routes/table.hpp"

namespace cofferdam::config {
namespace {

Imported imported_from(std::string_view settings) {
  return must(import_settings(json(settings), Scratch().host));
}

TEST(SettingsImport, CarriesOverWhatItCanAndListsTheRest) {
  const Scratch scratch;
  for (const char* folder : {"/notes", "/cache"}) must(make_folders(scratch.host.home + folder));
  const Imported imported = must(
      import_settings(must(load_document("tests/fixtures/sandbox-runtime-settings.json")), scratch.host));
  EXPECT_EQ(
      imported.document["files"],
      json(
          R"({"read": ["~/notes"], "write": ["~/cache"], "hide": ["~/.ssh", "secrets"], "protect": [".env"]})"));
  EXPECT_EQ(imported.document["secrets"],
            json(R"({"api_token": {"from": "env:API_TOKEN", "env": "API_TOKEN"}})"));
  for (const char* key :
       {"network.allowUnixSockets", "enableWeakerNestedSandbox", "\"blocked.test\": it is denied too"}) {
    EXPECT_TRUE(contains(join(imported.left_out, "\n"), key));
  }

  const Config config = must(read_config(imported.document, scratch.host.directory, scratch.host));
  const auto table = must(policy::RouteTable::make(config.network->broker.routes));
  const auto secret_for = [&](const std::string& host, std::uint16_t port = 443) {
    const Json call = policy::request_arguments("POST", must(policy::RequestTarget::parse("/a?b")), false);
    const policy::Route* route =
        table.decide({.host = host, .port = port}, policy::route_call::request, {call}, true).route;
    return route == nullptr ? "refused" : route->secret;
  };
  EXPECT_EQ(secret_for("api.corp.test"), "api_token");
  EXPECT_EQ(secret_for("public.docs.test"), "");
  EXPECT_EQ(secret_for("files.corp.test", 8443), "");
  for (const char* host : {"private.docs.test", "blocked.test", "files.corp.test"})
    EXPECT_EQ(secret_for(host), "refused");
}

TEST(SettingsImport, ReadsTheSandboxOfClaudeCode) {
  const Imported imported =
      imported_from(R"({"permissions": {}, "sandbox": {"enabled": true, "excludedCommands": ["docker"],
                                              "network": {"allowedDomains": ["a.test"]}}})");
  EXPECT_EQ(imported.document["route"].items().at(0)["host"], Json("a.test"));
  EXPECT_TRUE(contains(imported.left_out.at(0), "permissions: `cofferdam policy import`"));
  EXPECT_TRUE(contains(imported.left_out.at(1), "sandbox.excludedCommands"));
}

TEST(SettingsImport, DropsAGrantWhoseRestrictionItCannotExpress) {
  EXPECT_EQ(
      imported_from(R"({"filesystem": {"allowWrite": ["/usr/share"], "denyWrite": ["/usr/share/keep"]}})")
          .document,
      json(R"({"files": {"read": ["/usr/share"]}})"));
  for (const char* settings :
       {R"({"filesystem": {"allowRead": ["/usr/share"], "denyRead": ["/usr/share/**/*.key"]}})",
        R"({"filesystem": {"allowWrite": ["~", "/", "/usr/share/*", "/not/there"]}})",
        R"({"network": {"allowedDomains": ["*", "a.test"], "deniedDomains": ["*"]}})",
        R"({"credentials": {"envVars": [{"name": "T", "mode": "mask"}]}})"}) {
    const Imported imported = imported_from(settings);
    EXPECT_EQ(imported.document, Json::object()) << settings;
    EXPECT_FALSE(imported.left_out.empty()) << settings;
  }
}

TEST(SettingsImport, RefusesWhatItCannotRead) {
  for (const char* settings :
       {"[]", R"({"model": "x"})", R"({"network": []})", R"({"network": {"allowedDomains": "a.test"}})",
        R"({"network": {"deniedDomains": ["not a host"]}})", R"({"credentials": {"files": [{}]}})",
        R"({"credentials": {"envVars": [{"name": "$T"}]}})"}) {
    EXPECT_FALSE(import_settings(json(settings), Scratch().host)) << settings;
  }
}

}  // namespace
}  // namespace cofferdam::config
