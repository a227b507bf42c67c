#include "config/init/own_settings.hpp"

#include <algorithm>

#include "base/json/commented.hpp"
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::config {
namespace {

constexpr std::size_t max_own_settings = std::size_t{4} << 20;

/// At any depth.
constexpr std::string_view settings_left_outside =
    "apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh otelHeadersHelper forceLoginMethod "
    "forceLoginOrgUUID auth oauth preferred_auth_method forced_login_method forced_chatgpt_workspace_id "
    "cli_auth_credentials_store token apiKey api_key password secret-key credential-provider "
    "global-credential-providers headers http_headers mcpServers mcp_servers model_provider model_providers "
    "openai_base_url chatgpt_base_url otel telemetry proxy cainfo sandbox sandbox_mode projects";
/// Parts of the names of variables that say where traffic goes, which inside is the config's matter.
constexpr std::string_view routing_words = "proxy url endpoint cert claude_code_use_ aws_ otel_";

bool holds_a_word(std::string_view text, std::string_view words) {
  const std::string folded = lower(text);
  return std::ranges::any_of(split(words, ' '), [&](std::string_view word) { return folded.contains(word); });
}

bool stays_outside(const std::string& key, const Json& value, bool is_variable) {
  if (lists_word(settings_left_outside, key)) return true;
  if (is_variable && holds_a_word(key, routing_words)) return true;
  // A number such as MAX_OUTPUT_TOKENS is no credential.
  const bool is_count = value.text().size() <= 7 && parse_int(value.text());
  if (is_variable && !is_count && names_credential(key)) return true;
  return value.is_string() && !secrets::detect_variable(key, value.text()).empty();
}

void prune_own_settings(Json& value, bool holds_variables) {
  std::erase_if(value.members(), [&](const Json::Member& member) {
    return stays_outside(member.first, member.second, holds_variables);
  });
  std::erase_if(value.items(), [](const Json& item) { return !secrets::detect(item.text()).empty(); });
  for (auto& [key, member] : value.members()) prune_own_settings(member, key == "env" || key == "set");
  for (Json& item : value.items()) prune_own_settings(item, false);
}

}  // namespace

bool names_credential(std::string_view name) {
  return holds_a_word(name, "key token secret pass pwd auth cred cookie session header bearer dsn") ||
         lower(name).ends_with("_pat");
}

Result<Json> parse_own_settings(const std::string& path, std::string_view text) {
  Result<Json> settings = lower(path).ends_with(".toml") ? parse_toml(text) : parse_commented_json(text);
  if (!settings) return Failure(settings.error().in_file(path));
  return settings;
}

Result<Json> read_own_settings(const std::string& path) {
  if (!real_path(path)) return Json();
  const std::string text = TRY(read_text(path, max_own_settings));
  if (trim(text).empty()) return Json::object();
  Result<Json> settings = parse_own_settings(path, text);
  if (!settings) return settings;
  if (!settings->is_object()) return bad_input("{} holds no table of settings", printable(path));
  prune_own_settings(*settings, false);
  return settings;
}

}  // namespace cofferdam::config
