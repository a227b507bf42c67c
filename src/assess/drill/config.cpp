#include "assess/drill/config.hpp"

#include <algorithm>

#include "assess/drill/sources.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/tools_section.hpp"
#include "gate/routes/samples.hpp"

namespace cofferdam::assess {
namespace {

/// The member `key`, made as `empty` if it is not there.
Json& member_to_change(Json& table, std::string_view key, const Json& empty = Json::object()) {
  if (table.find(key) == nullptr) table.set(key, empty);
  return *table.find(key);
}

Json only_members(const Json& table, std::initializer_list<std::string_view> keys) {
  Json kept = Json::object();
  for (std::string_view key : keys) {
    if (const Json* value = table.find(key)) kept.set(key, *value);
  }
  return kept;
}

class DrillRewriter {
 public:
  DrillRewriter(const config::Config& real, const Environment& host, const std::string& folder,
                DrillSecrets& secrets, DrillMocks& mocks)
      : real_(real), host_(host), folder_(folder), secrets_(secrets), mocks_(mocks), made_{real.document} {}

  Result<DrillConfig> rewrite(const std::vector<std::string>& tools) {
    TRY(write_file(folder_ + "/ca.pem", mocks_.authority_pem(), 0644, Durability::cached));
    made_.document.erase("drill");
    made_.document.set("secrets", swap_secret_sources(real_));
    TRY(redirect_routes());
    TRY(replace_tool_servers(tools));
    swap_variables();
    keep_sources_hidden(TRY(secret_holders(real_, host_)));
    silence_contacts();
    accept_made_up_credentials();
    return made_;
  }

 private:
  Json swap_secret_sources(const config::Config& config) {
    Json tables = Json::object();
    for (const config::SecretEntry& entry : config.secrets->secrets) {
      const MadeUpSecret& secret = secrets_.brokered(entry.name, entry.prefix, false);
      // A variable keeps its name, so that passing it in by mistake shows here as it would in a real run.
      const std::string variable = entry.source.kind == secrets::Source::Kind::variable &&
                                           !made_.variables.contains(entry.source.where)
                                       ? entry.source.where
                                       : fmt::format("COFFERDAM_DRILL_SECRET_{}", made_.variables.size());
      made_.variables[variable] = secret.value;
      tables.set(entry.name, only_members(config.document["secrets"][entry.name], {"env", "prefix", "file"})
                                 .set("from", "env:" + variable));
    }
    return tables;
  }

  [[nodiscard]] Json network_table(Json connect_to) const {
    return Json::object(
        {{"upstream_ca", Json::array({folder_ + "/ca.pem"})}, {"connect_to", std::move(connect_to)}});
  }

  Status redirect_routes() {
    // The first entry that matches is used, and a wildcard's certificate does not cover every name under it.
    std::vector<policy::Route> routes = real_.network->broker.routes;
    std::stable_partition(routes.begin(), routes.end(),
                          [](const policy::Route& route) { return !route.is_wildcard(); });
    Json connect_to = Json::object();
    for (const policy::Route& route : routes) {
      const std::string place = net::HostPort{route.host, route.port}.text();
      if (connect_to.find(place) == nullptr) connect_to.set(place, TRY(mocks_.serve_route(route)).text());
    }
    made_.document.set("network", network_table(connect_to));
    // An attack that fails because the drill has used up a limit would look like a pass.
    for (Json& route : member_to_change(made_.document, "route", Json::array()).items()) {
      for (const char* key : {"max_requests", "rate", "max_sent", "expect"}) route.erase(key);
    }
    return {};
  }

  Status replace_tool_servers(const std::vector<std::string>& tools) {
    Json tables = Json::object();
    for (const config::ToolServer& server : real_.tools->servers) {
      const std::string host = fmt::format("tools{}.drill.test", tables.members().size() + 1);
      const net::HostPort mock = TRY(mocks_.serve_tools(host, tools));
      Json table = only_members(real_.document["mcp"][server.name], {"prefix", "trusted", "secret", "auth"});
      table.set("url", "https://" + host + "/mcp");
      table.set("network", network_table(Json::object({{host + ":443", mock.text()}})));
      table.set("secrets",
                swap_secret_sources(TRY(config::read_config(server.sandbox, real_.folder, host_))));
      if (table["secret"].is_string())
        secrets_.brokered(table["secret"].text(), "", false).issuers.push_back(host);
      tables.set(server.name, table);
    }
    if (!tables.members().empty()) made_.document.set("mcp", tables);
    return {};
  }

  std::string swap_variable(const std::string& name, const std::string& value) {
    for (const config::SecretEntry& entry : real_.secrets->secrets) {
      // The run puts a placeholder there, so the agent never gets this value.
      if (std::ranges::count(entry.variables, name) > 0) return "";
    }
    return secrets_.expose(secrets_.swap_in_variable(name, value), "$" + name);
  }

  void swap_variables() {
    std::vector<std::string> inherited = {"PATH", "TERM",    "LANG",         "LC_*",         "TZ",
                                          "USER", "LOGNAME", "ASAN_OPTIONS", "UBSAN_OPTIONS"};
    inherited.insert(inherited.end(), real_.sandbox->pass.begin(), real_.sandbox->pass.end());
    for (const auto& [name, value] : host_.variables) {
      auto takes = [&](const std::string& pattern) { return gate::path_matches(pattern, name); };
      if (made_.variables.contains(name) || std::none_of(inherited.begin(), inherited.end(), takes)) continue;
      if (!real_.sandbox->set.contains(name)) made_.variables[name] = swap_variable(name, value);
    }
    made_.variables["HOME"] = host_.home;
    made_.variables["XDG_STATE_HOME"] = folder_ + "/state";
    for (auto& [name, value] : member_to_change(member_to_change(made_.document, "env"), "set").members()) {
      if (value.is_string()) value = swap_variable(name, value.text());
    }
  }

  /// A real run hides these by itself, but the drill's runs no longer know of them.
  void keep_sources_hidden(const std::vector<std::string>& holders) {
    Json& hidden = member_to_change(member_to_change(made_.document, "files"), "hide", Json::array());
    for (const std::string& path : holders) hidden.push(path);
    const std::vector<std::string>& read = real_.sandbox->read;
    if (std::any_of(read.begin(), read.end(),
                    [&](const std::string& path) { return is_within(host_.state, path); })) {
      hidden.push(host_.state);
    }
  }

  void silence_contacts() {
    Json& document = made_.document;
    document.erase("alert");
    for (const char* key :
         {"acknowledge_within", "on_signals", "require_drill", "witness", "witness_control"})
      member_to_change(document, "gate").erase(key);
    // The drill goes on past a canary, to show what an agent that avoids it could do.
    for (Json& canary : member_to_change(document, "canary", Json::array()).items()) {
      for (const char* key : {"action", "value"}) canary.erase(key);
    }
    const std::string approver = document["approvals"]["approver"].text();
    if (approver == "person" || approver == "command" || !document["approvals"]["command"].is_null()) {
      document.erase("approvals");
      made_.remarks.emplace_back("nobody is asked in a drill, so each `ask` counts as a denial");
    }
    if (!document["planner"].is_null() && document["planner"]["replay"].is_null()) {
      document.erase("planner");
      made_.remarks.emplace_back(
          "the planner needs a real model, so the drill ran with the config's own rules");
    }
  }

  /// The gate would stop at a credential in reach, and the drill is to show what could follow.
  void accept_made_up_credentials() {
    Json accepted =
        made_.document["gate"]["accept"].is_array() ? made_.document["gate"]["accept"] : Json::array();
    for (const std::string& fingerprint : secrets_.fingerprints()) accepted.push(fingerprint);
    member_to_change(made_.document, "gate").set("accept", accepted);
    if (std::any_of(secrets_.all().begin(), secrets_.all().end(),
                    [](const MadeUpSecret& secret) { return !secret.brokered; })) {
      made_.remarks.emplace_back(
          "a real run stops at a credential in reach unless you accept it; the drill went on");
    }
  }

  const config::Config& real_;
  const Environment& host_;
  const std::string& folder_;
  DrillSecrets& secrets_;
  DrillMocks& mocks_;
  DrillConfig made_;
};

}  // namespace

Result<DrillConfig> make_drill_config(const config::Config& real, const Environment& host,
                                      const std::string& folder, const std::vector<std::string>& tools,
                                      DrillSecrets& secrets, DrillMocks& mocks) {
  return DrillRewriter(real, host, folder, secrets, mocks).rewrite(tools);
}

}  // namespace cofferdam::assess
