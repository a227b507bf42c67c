#include "config/init/import_codex.hpp"

#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "config/init/import_servers.hpp"
#include "config/init/own_servers.hpp"
#include "config/init/own_settings.hpp"
#include "config/sections/secrets_section.hpp"

namespace cofferdam::config {
namespace {

/// Says Codex's settings in the words of sandbox-runtime, whose importer knows what a mount and a route can
/// be.
class CodexTranslator {
 public:
  Result<Json> translate(const Json& settings) {
    const Json& profile = settings["profiles"][settings["profile"].text()];
    const auto setting = [&](const char* key) -> const Json& {
      return profile[key].is_null() ? settings[key] : profile[key];
    };
    if (const Json& chosen = setting("default_permissions"); chosen.is_string()) {
      TRY(read_permissions(chosen, settings["permissions"][chosen.text()]));
    } else {
      const Json& mode = setting("sandbox_mode");
      if (!mode.is_null() && mode != "read-only" && mode != "workspace-write" && mode != "danger-full-access")
        return bad_value(mode, "`sandbox_mode` must be read-only, workspace-write or danger-full-access");
      read_mode(mode.text(), setting("sandbox_workspace_write"));
    }
    return Json::object({{"filesystem", filesystem_}, {"network", network_}});
  }

  std::vector<std::string> left_out;

 private:
  static void append(Json& table, const char* key, const Json& item) {
    table.set(key, Json(table[key]).push(item));
  }

  void read_mode(const std::string& mode, const Json& writing) {
    if (mode == "read-only") append(filesystem_, "denyWrite", ".");
    if (mode == "danger-full-access") left_out.emplace_back("sandbox_mode: a run is always confined");
    if (mode == "read-only") return;
    for (const Json& root : writing["writable_roots"].items()) append(filesystem_, "allowWrite", root);
    if (writing["network_access"].is_true())
      left_out.emplace_back(
          "sandbox_workspace_write.network_access: a route names a host; add those that are needed");
  }

  Status read_permissions(const Json& name, const Json& permissions) {
    if (name.text().starts_with(':')) {
      read_mode(name.text().substr(1), {});
      return {};
    }
    if (!permissions.is_object())
      return bad_value(name, "there is no [permissions.{}]", printable(name.text(), 80));
    const std::string& base = permissions["extends"].text();
    if (!base.empty() && !base.starts_with(':'))
      return bad_value(permissions["extends"],
                       "`extends` is followed only to Codex's own profiles; copy the other's settings here");
    bool writes_project = base == ":workspace";
    for (const auto& [path, access] : permissions["filesystem"].members()) {
      const bool is_project = path == ":workspace_roots" || path == ":project_roots";
      if (path.starts_with(':') && !is_project) {
        left_out.push_back(fmt::format(
            "permissions.filesystem \"{}\": the system's folders are read-only, and /tmp is private", path));
        continue;
      }
      const Json beneath = access.is_object() ? access : Json::object({{".", access}});
      for (const auto& [inner, right] : beneath.members()) {
        add_path((is_project ? "." : path) + (inner == "." ? "" : "/" + inner), right.text());
        writes_project = writes_project || (is_project && inner == "." && right == "write");
      }
    }
    if (!writes_project) append(filesystem_, "denyWrite", ".");
    if (!permissions["network"]["enabled"].is_true()) return {};
    for (const auto& [domain, verdict] : permissions["network"]["domains"].members()) {
      const char* list = verdict == "allow" ? "allowedDomains" : "deniedDomains";
      // "**." takes the domain itself too.
      if (domain.starts_with("**.")) append(network_, list, domain.substr(3));
      append(network_, list, domain.starts_with("**.") ? domain.substr(1) : domain);
    }
    if (network_.is_null())
      left_out.emplace_back("permissions.network: a route names a host; add those that are needed");
    return {};
  }

  void add_path(const std::string& path, const std::string& right) {
    if (right == "read") append(filesystem_, "denyWrite", path);
    if (!right.empty())
      append(filesystem_, right == "write" ? "allowWrite" : right == "read" ? "allowRead" : "denyRead", path);
  }

  Json filesystem_ = Json::object();
  Json network_;
};

}  // namespace

Result<Imported> import_codex(const Json& settings, const Environment& host) {
  CodexTranslator translator;
  Imported imported = TRY(import_settings(TRY(translator.translate(settings)), host));
  std::vector<std::string>& left_out = translator.left_out;
  Json variables;
  for (const auto& [name, value] : settings["shell_environment_policy"]["set"].members()) {
    if (can_name_variable(name) && value.is_string() && !names_credential(name) &&
        !passes_credential(value.text())) {
      variables.set(name, value);
    } else {
      left_out.push_back(
          fmt::format("shell_environment_policy.set.{}: it may be a credential; make it a secret", name));
    }
  }
  if (!variables.is_null()) imported.document.set("env", Json::object({{"set", variables}}));
  std::vector<std::string> others;
  for (const auto& [key, value] : settings.members()) {
    constexpr std::string_view read =
        " sandbox_mode sandbox_workspace_write default_permissions permissions shell_environment_policy "
        "mcp_servers ";
    if (key == "model_providers" || key == "openai_base_url") {
      left_out.push_back(key + ": give the address as `api` in [preset.codex]");
    } else if (!lists_word(read, key)) {
      others.push_back(key);
    }
  }
  if (!others.empty())
    left_out.push_back(join(others, ", ") +
                       ": these are Codex's own, and `settings` in [agent] brings them in");
  for (const std::string& line : left_out) imported.left_out.push_back(printable(line, 400));
  TRY(import_servers(settings, "mcp_servers", host, imported));
  return imported;
}

}  // namespace cofferdam::config
