#include "config/init/import_servers.hpp"

#include <algorithm>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "config/init/own_servers.hpp"
#include "config/init/own_settings.hpp"
#include "config/sections/secrets_section.hpp"
#include "net/http/headers.hpp"
#include "net/sockets.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::config {
namespace {

std::string plain_server_name(std::string_view written) {
  std::string name;
  for (const char byte : written.substr(0, 48)) {
    const bool fits = std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '-';
    if (fits || !name.ends_with('_')) name += fits ? byte : '_';
  }
  return name.empty() ? "server" : name;
}

/// NAME if the text is "${NAME}" or "${NAME:-default}".
std::string variable_named_by(std::string_view text) {
  if (!text.starts_with("${") || text.find('}') + 1 != text.size()) return "";
  const std::string_view name = text.substr(2, text.find_first_of(":}") - 2);
  return std::string(can_name_variable(name) ? name : "");
}

class ServerImporter {
 public:
  ServerImporter(std::string name, const Json& server, const Environment& host)
      : name_(std::move(name)), server_(server), host_(host) {}

  /// An error means that the server is left out.
  Result<Json> table() {
    if (server_["enabled"] == Json(false) || server_["disabled"].is_true()) return refuse("it is turned off");
    TRY(!server_["command"].text().empty() ? read_command() : read_address());
    table_.set("prefix", name_ + ".");
    for (const auto& [key, value] : server_.members()) {
      constexpr std::string_view known =
          " type command args env env_vars url headers http_headers env_http_headers bearer_token_env_var "
          "enabled "
          "disabled enabled_tools disabled_tools ";
      if (!lists_word(known, key)) notes.push_back(fmt::format("`{}` has no counterpart", key));
    }
    return std::move(table_);
  }

  void add_rules(Json& rules) const {
    const auto add = [&](const char* effect, const std::string& glob) {
      rules.push(Json::object({{"effect", effect}, {"tool", name_ + "." + glob}}));
    };
    if (server_["enabled_tools"].is_null()) add("ask", "*");
    for (const std::string& tool : server_["enabled_tools"].texts()) add("ask", policy::escape_glob(tool));
    for (const std::string& tool : server_["disabled_tools"].texts())
      add("forbid", policy::escape_glob(tool));
  }

  std::vector<std::string> notes;

 private:
  /// Fills in "${NAME}" and "${NAME:-default}". The config may be committed, so the result holds no
  /// credential.
  [[nodiscard]] Result<std::string> expanded(std::string_view text) const {
    std::string filled;
    for (std::size_t open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
      const std::size_t close = text.find('}', open);
      if (close == std::string_view::npos) break;
      const std::string_view blank = text.substr(open, close + 1 - open);
      const std::string name = variable_named_by(blank);
      if (names_credential(name)) return refuse("it puts the credential {} in its command or address", name);
      std::optional<std::string> value = name == "CLAUDE_PROJECT_DIR" ? host_.directory : host_.get(name);
      if (const std::size_t usual = blank.find(":-"); !value && usual != std::string_view::npos)
        value = blank.substr(usual + 2, blank.size() - usual - 3);
      if (!value) return refuse("{} has no value", printable(blank, 80));
      filled.append(text.substr(0, open)).append(*value);
      text.remove_prefix(close + 1);
    }
    if (passes_credential(filled.append(text)))
      return refuse(
          "its command or address may hold a credential; give that as a secret, and add it yourself");
    return filled;
  }

  Status read_command() {
    if (!server_["args"].is_null() &&
        (!server_["args"].is_array() || !std::ranges::all_of(server_["args"].items(), &Json::is_string)))
      return refuse("`args` must be a list of strings");
    Json command = Json::array({TRY(expanded(server_["command"].text()))});
    for (const std::string& word : server_["args"].texts()) command.push(TRY(expanded(word)));
    const std::string program = file_name(command.items().front().text());
    if (lists_word("npx pnpx bunx uvx pipx docker podman", program))
      notes.push_back(fmt::format(
          "its sandbox has no network for {} to fetch it with; install it, or give it a preset", program));
    table_.set("command", std::move(command));
    for (const auto& [name, value] : server_["env"].members())
      TRY(add_variable(name, value.is_string() ? value.text() : value.dump()));
    for (const std::string& name : server_["env_vars"].texts()) TRY(add_variable(name, "${" + name + "}"));
    return {};
  }

  Status add_variable(const std::string& name, const std::string& value) {
    if (!can_name_variable(name)) return refuse("\"{}\" cannot be a variable's name", name);
    const std::string source = variable_named_by(value);
    if (names_credential(name) || names_credential(source) || (source.empty() && passes_credential(value))) {
      add_secret(lower(name), source.empty() ? name : source, source.empty(), Json::object({{"env", name}}));
      notes.push_back(
          fmt::format("{} is a placeholder inside; add the [[mcp.{}.route]] that sends the secret `{}`", name,
                      name_, lower(name)));
      return {};
    }
    Json env = table_["env"];
    if (value == "${" + name + "}") {
      env.set("pass", Json(env["pass"]).push(name));
    } else {
      env.set("set", Json(env["set"]).set(name, TRY(expanded(value))));
    }
    table_.set("env", std::move(env));
    return {};
  }

  void add_secret(const std::string& name, const std::string& variable, bool was_spelled_out, Json secret) {
    if (was_spelled_out)
      notes.push_back(fmt::format("its credential was not copied; export it as {}", variable));
    table_.set("secrets", Json(table_["secrets"]).set(name, secret.set("from", "env:" + variable)));
  }

  Status read_address() {
    if (!server_["url"].is_string()) return refuse("it has neither a `command` nor a `url`");
    if (server_["type"] == "sse" || server_["type"] == "ws")
      return refuse("the gateway speaks Streamable HTTP, and not `{}`", server_["type"].text());
    const auto url = net::Url::parse(TRY(expanded(server_["url"].text())));
    if (!url || url->target.contains('*')) return refuse("its `url` is not a plain HTTP address");
    table_.set("url", url->text());
    if (const Json& name = server_["bearer_token_env_var"]; name.is_string())
      TRY(add_header("Authorization", "Bearer ${" + name.text() + "}"));
    for (const auto& [name, value] : server_["env_http_headers"].members())
      TRY(add_header(name, "${" + value.text() + "}"));
    for (const char* key : {"headers", "http_headers"}) {
      for (const auto& [name, value] : server_[key].members()) TRY(add_header(name, value.text()));
    }
    if (!url->secure() && table_.find("secret") != nullptr)
      return refuse("a credential goes only over HTTPS");
    return {};
  }

  /// A header that is not sent could be one that restricts the server, such as a switch for reading only.
  Status add_header(const std::string& name, const std::string& value) {
    const bool is_authorization = equal_ignoring_case(name, "authorization");
    if (!net::is_http_token(name) || table_.find("secret") != nullptr ||
        !(is_authorization || names_credential(replace_all(name, "-", "_"))))
      return refuse("one header with a credential can be sent, and so `{}` cannot", name);
    const std::size_t start = value.find(' ') + 1;
    const std::string scheme = value.substr(0, start);
    if (passes_credential(scheme)) return refuse("`{}` holds more than a scheme and a credential", name);
    const std::string source = variable_named_by(value.substr(start));
    std::string usual = "MCP_" + replace_all(name_, "-", "_") + "_TOKEN";
    std::ranges::transform(usual, usual.begin(),
                           [](unsigned char byte) { return static_cast<char>(std::toupper(byte)); });
    table_.set("secret", name_);
    if (!is_authorization || scheme != "Bearer ")
      table_.set("auth", "header:" + name + (scheme.empty() ? "" : ":" + scheme));
    add_secret(name_, source.empty() ? usual : source, source.empty(), Json::object());
    return {};
  }

  std::string name_;
  const Json& server_;
  const Environment& host_;
  Json table_ = Json::object();
};

}  // namespace

Status import_servers(const Json& settings, const std::string& key, const Environment& host,
                      Imported& imported) {
  const Json& servers = settings[key];
  if (!servers.is_null() && !servers.is_object())
    return bad_value(servers, "`{}` must hold a table for each server", key);
  Json tables = Json::object();
  Json rules;
  for (const auto& [written, server] : servers.members()) {
    std::string name = plain_server_name(written);
    while (tables.find(name) != nullptr) name += '2';
    ServerImporter importer(name, server, host);
    if (Result<Json> table = importer.table()) {
      tables.set(name, *std::move(table));
      importer.add_rules(rules);
    } else {
      importer.notes = {table.error().message};
    }
    for (const std::string& note : importer.notes)
      imported.left_out.push_back(printable(fmt::format("{}.{}: {}", key, written, note), 400));
  }
  if (!tables.members().empty()) imported.document.set("mcp", std::move(tables));
  if (!rules.is_null()) imported.document.set("rules", std::move(rules));
  return {};
}

}  // namespace cofferdam::config
