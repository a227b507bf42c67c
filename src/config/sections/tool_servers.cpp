#include "config/sections/tool_servers.hpp"

#include <algorithm>

#include "authority/tool_set.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "config/sections/config.hpp"
#include "net/sockets.hpp"

namespace cofferdam::config {
namespace {

// The name goes into URLs, TOML keys and Claude Code's mcp__SERVER__TOOL.
bool is_server_name(std::string_view name) {
  const auto fits = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_';
  };
  return !name.empty() && name.size() <= 64 && std::all_of(name.begin(), name.end(), fits) &&
         !name.contains("__");
}

bool is_plain_file(const std::string& path) {
  return exists(path) && !is_folder(path);
}

void append_to_list(Json& table, std::string_view key, Json item) {
  // A value of the wrong type is left for its own reader to report.
  if (!table[key].is_null() && !table[key].is_array()) return;
  Json list = table[key];
  table.set(key, list.push(std::move(item)));
}

Json route_to_server(const net::Url& url, Fields& fields, std::uint32_t line) {
  Json route = Json::object({{"host", url.server.host},
                             {"scheme", url.scheme},
                             {"port", url.server.port},
                             {"allow", Json::array({"POST|GET|DELETE " + url.target})}});
  for (const char* key : {"secret", "auth", "private"}) {
    if (!fields.value(key).is_null()) route.set(key, fields.value(key));
  }
  route.set_line(line);
  return route;
}

}  // namespace

std::vector<std::string> read_tool_globs(Fields& fields, std::string_view key) {
  const Json& value = fields.value(key);
  if (value.is_bool()) return value.is_true() ? std::vector<std::string>{"*"} : std::vector<std::string>{};
  std::vector<std::string> globs = fields.texts(key);
  if (globs.empty()) return globs;
  if (const auto tools = authority::ToolSet::of(globs); !tools)
    fields.reject(key, "is faulty: " + tools.error().message);
  return globs;
}

std::vector<std::string> resolve_command(std::vector<std::string> words, Origin& origin) {
  for (std::size_t index = 0; index < std::min<std::size_t>(words.size(), 2); ++index) {
    std::string& word = words[index];
    if (word.starts_with("~/")) word = origin.resolve(word);
    const bool could_be_path = index == 1 || word.contains('/');
    if (!could_be_path || word.starts_with('/')) continue;
    if (is_plain_file(origin.resolve(word))) {
      word = origin.refer(word);
    } else if (index == 0) {
      word = origin.resolve(word);
    }
  }
  return words;
}

Result<ToolServer> read_tool_server(const std::string& name, const Json& table, Origin& origin) {
  if (!is_server_name(name)) {
    return bad_value(table, "`{}` cannot name a server: use letters, digits, `-` and single `_`",
                     printable(name, 80));
  }
  Fields fields(table, fmt::format("[mcp.{}]", name));
  ToolServer server{.name = name, .sandbox = Json::object()};
  server.command = resolve_command(fields.texts("command"), origin);
  server.url = fields.text("url").value_or("");
  server.prefix = fields.text("prefix").value_or("");
  server.trusted = read_tool_globs(fields, "trusted");
  for (const char* key : {"use", "preset", "agent", "files", "env", "limits", "network", "route", "secrets",
                          "gate", "canary", "alert"}) {
    if (!fields.value(key).is_null()) server.sandbox.set(key, fields.value(key));
  }
  if (!server.url.empty()) {
    const Result<net::Url> url = net::Url::parse(server.url);
    if (!url) return bad_value(table["url"], "`url` in [mcp.{}]: {}", name, url.error().message);
    append_to_list(server.sandbox, "route", route_to_server(*url, fields, table["url"].line()));
  }
  TRY(fields.finish());
  if (server.command.empty() == server.url.empty()) {
    return bad_value(table, "[mcp.{}] needs either a `command` or a `url`", name);
  }

  Json files = server.sandbox["files"];
  const bool has_script =
      server.command.size() > 1 && server.command[1].starts_with('/') && is_plain_file(server.command[1]);
  if (has_script && (files.is_null() || files.is_object())) {
    append_to_list(files, "read", server.command[1]);
    server.sandbox.set("files", std::move(files));
  }
  const Config own = TRY(read_config(server.sandbox, origin.folder, origin.host));
  server.sandbox = own.document;
  server.secrets = own.secrets;
  origin.referenced.insert(origin.referenced.end(), own.referenced.begin(), own.referenced.end());
  return server;
}

}  // namespace cofferdam::config
