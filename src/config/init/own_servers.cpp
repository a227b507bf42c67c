#include "config/init/own_servers.hpp"

#include <algorithm>

#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/init/own_settings.hpp"
#include "config/toml_text.hpp"
#include "net/sockets.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::config {
namespace {

/// What is written into the config may be committed, so a long run of letters and digits is not taken on
/// trust.
bool could_be_credential(std::string_view text) {
  constexpr std::size_t suspect_length = 16;
  std::size_t length = 0;
  bool has_digit = false;
  for (const char byte : text) {
    const bool is_digit = byte >= '0' && byte <= '9';
    const bool continues = is_digit || std::isalpha(static_cast<unsigned char>(byte)) != 0;
    length = continues ? length + 1 : 0;
    has_digit = continues && (has_digit || is_digit);
    if (length >= suspect_length && has_digit) return true;
  }
  return !secrets::detect(text).empty();
}

std::vector<std::string> credential_variables(const Json& server) {
  std::vector<std::string> names;
  for (const auto& [name, value] : server["env"].members()) {
    if (names_credential(name) || passes_credential(value.text())) names.push_back(name);
  }
  return names;
}

/// A script comes with its package, whose other files it will need.
std::string package_of_script(const std::string& script, const Environment& host) {
  constexpr std::string_view packages = "/node_modules/";
  if (const std::size_t at = script.find(packages); at != std::string::npos)
    return script.substr(0, at + packages.size() - 1);
  for (std::string folder = parent_path(script); !is_within(host.home, folder);
       folder = parent_path(folder)) {
    if (exists(folder + "/package.json") || exists(folder + "/pyproject.toml")) return folder;
  }
  return script;
}

void carry_own_server(const std::string& name, const Json& server, const Environment& host,
                      OwnServers& found) {
  Json carried = Json::object();
  // Beside how it starts, what restricts it.
  for (const char* key : {"type", "command", "args", "env", "cwd", "enabled", "enabled_tools",
                          "disabled_tools", "includeTools", "excludeTools"}) {
    if (!holds_null(server[key])) carried.set(key, server[key]);
  }
  found.carried.set(name, std::move(carried));
  found.commands.push_back(server["command"].text());
  const std::vector<std::string> words = server["args"].texts();
  if (words.empty() || !words[0].starts_with('/')) return;
  const std::string script = normalise_path(words[0]);
  if (exists(script) && !is_folder(script)) found.installations.push_back(package_of_script(script, host));
}

void suggest_own_server(const std::string& name, const Json& server, OwnServers& found) {
  Json table = Json::object();
  if (server["command"].is_string()) {
    Json command = Json::array({server["command"]});
    bool after_flag = false;
    for (const std::string& word : server["args"].texts()) {
      const bool suspect = passes_credential(word);
      command.push(suspect || after_flag ? "..." : word);
      after_flag = suspect && word.starts_with('-') && !word.contains('=');
    }
    table.set("command", std::move(command));
    Json secrets = Json::object();
    for (const std::string& variable : credential_variables(server))
      secrets.set(lower(variable), Json::object({{"from", "env:" + variable}, {"env", variable}}));
    if (!secrets.members().empty()) table.set("secrets", std::move(secrets));
  } else if (const auto url =
                 net::Url::parse((server["url"].is_string() ? server["url"] : server["httpUrl"]).text())) {
    const std::string path = url->target.substr(0, url->target.find('?'));
    const bool is_plain = path.size() < 24 && !could_be_credential(path);
    table.set("url", url->scheme + "://" + url->authority() + (is_plain ? path : "/..."));
  }
  found.suggestions += "\n" + toml_table(fmt::format("[mcp.{}]", toml_key(name)), table);
  found.notes.push_back(
      fmt::format("your MCP server {} needs a credential or the network, so it was left out; the config has "
                  "it as a comment",
                  printable(name, 80)));
}

}  // namespace

bool passes_credential(const std::string& word) {
  const std::size_t equals = word.find('=');
  const bool is_name = word.starts_with('-') || equals != std::string::npos;
  return (is_name && names_credential(word.substr(0, equals))) ||
         (!exists(word) && could_be_credential(word));
}

OwnServers find_own_servers(const std::string& file, const std::string& key, const Environment& host) {
  OwnServers found;
  if (!exists(file)) return found;
  const Result<std::string> text = read_text(file);
  const Result<Json> settings = text ? parse_own_settings(file, *text) : Failure(text.error());
  if (!settings) {
    found.notes.push_back("your MCP servers were left out: " + settings.error().message);
    return found;
  }
  Json servers = (*settings)[key].is_object() ? (*settings)[key] : Json::object();
  const Json& project = (*settings)["projects"][host.directory];
  for (const auto& [name, server] : project[key].members()) servers.set(name, server);
  for (const std::string& name : project["disabledMcpServers"].texts()) servers.erase(name);
  for (const auto& [name, server] : servers.members()) {
    if (server["command"].is_string() && credential_variables(server).empty() &&
        std::ranges::none_of(server["args"].texts(), passes_credential)) {
      carry_own_server(name, server, host, found);
    } else {
      suggest_own_server(name, server, found);
    }
  }
  return found;
}

}  // namespace cofferdam::config
