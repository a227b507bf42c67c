#include "gateway/front/agent_settings.hpp"

#include <array>

#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::gateway {
namespace {

constexpr std::array<const char*, 2> hooked_events = {"PreToolUse", "PostToolUse"};
// Claude Code lets a call through when a hook exits with anything but 2, as a crash or a missing program
// does.
constexpr std::string_view blocking_suffix = " || exit 2";

std::int64_t whole_seconds(Millis duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

bool is_our_handler(const Json& handler) {
  const std::string& command = handler["command"].text();
  return command.contains(" hook claude-code ") && command.ends_with(blocking_suffix);
}

}  // namespace

std::vector<sandbox::File> mcp_settings(const std::string& base_url, const std::vector<std::string>& servers,
                                        Millis timeout, const std::string& home) {
  Json claude = Json::object();
  Json gemini = Json::object();
  std::string codex;
  for (const std::string& name : servers) {
    const std::string url = base_url + "/" + name;
    claude.set(name, Json::object({{"type", "http"}, {"url", url}}));
    gemini.set(name, Json::object({{"httpUrl", url}, {"timeout", timeout.count()}}));
    codex += fmt::format("[mcp_servers.{}]\nurl = \"{}\"\ntool_timeout_sec = {}\n", name, url,
                         whole_seconds(timeout));
  }
  const auto document = [](const Json& list) { return Json::object({{"mcpServers", list}}).pretty() + "\n"; };
  const Json extension = Json::object({{"name", "cofferdam"}, {"version", "1.0.0"}, {"mcpServers", gemini}});
  return {{mcp_settings_path, document(claude)},
          {"/etc/claude-code/managed-mcp.json", document(claude)},
          {"/etc/codex/managed_config.toml", codex},
          // Gemini CLI ignores system settings that root does not own.
          {join_path(home, ".gemini/extensions/cofferdam/gemini-extension.json"), extension.pretty() + "\n"}};
}

Result<Json> without_hook(Json settings) {
  if (!settings.is_object()) return bad_value(settings, "the settings must be an object");
  Json* hooks = settings.find("hooks");
  if (hooks == nullptr) return settings;
  if (!hooks->is_object()) return bad_value(*hooks, "`hooks` must be an object");
  bool removed = false;
  for (const char* event : hooked_events) {
    Json* groups = hooks->find(event);
    if (groups == nullptr) continue;
    if (!groups->is_array()) return bad_value(*groups, "`{}` must be a list", event);
    std::vector<Json> kept;
    for (Json& group : groups->items()) {
      Json* handlers = group.find("hooks");
      const bool had_ours = handlers != nullptr && std::erase_if(handlers->items(), is_our_handler) > 0;
      removed = removed || had_ours;
      if (!had_ours || !handlers->items().empty()) kept.push_back(std::move(group));
    }
    groups->items() = std::move(kept);
    if (removed && groups->items().empty()) hooks->erase(event);
  }
  if (removed && hooks->members().empty()) settings.erase("hooks");
  return settings;
}

Result<Json> with_hook(Json settings, const std::vector<std::string>& command, Millis timeout,
                       bool for_prompts) {
  settings = TRY(without_hook(std::move(settings)));
  const Json handler = Json::object({{"type", "command"},
                                     {"command", shell_quote(command) + std::string(blocking_suffix)},
                                     {"timeout", whole_seconds(timeout)},
                                     {"onFailure", "block"}});
  Json hooks = settings["hooks"];
  for (const char* event : hooked_events) {
    Json groups = hooks[event];
    hooks.set(event, groups.push(Json::object({{"matcher", "*"}, {"hooks", Json::array({handler})}})));
  }
  if (for_prompts)
    hooks.set("UserPromptSubmit", Json::array({Json::object({{"hooks", Json::array({handler})}})}));
  return settings.set("hooks", std::move(hooks));
}

Result<bool> install_hook(const std::string& path, const std::vector<std::string>& command, Millis timeout) {
  // People link their settings into a repository of dot files, and the link must stay one.
  const std::string target = exists(path) ? TRY(real_path(path)) : path;
  const std::optional<struct stat> status = status_of(target);
  const std::string text = status ? TRY(read_text(target)) : "";
  const Result<Json> before = trim(text).empty() ? Json::object() : parse_json(text, {.track_lines = true});
  const Result<Json> after = !before           ? before
                             : command.empty() ? without_hook(*before)
                                               : with_hook(*before, command, timeout);
  if (!after) return Failure(after.error().in_file(path));
  if (*after == *before) return false;
  TRY(make_folders(parent_path(target), 0755));
  TRY(write_file(target, after->pretty() + "\n", status ? status->st_mode & 0777 : 0644));
  return true;
}

}  // namespace cofferdam::gateway
