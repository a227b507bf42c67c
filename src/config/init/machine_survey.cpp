#include "config/init/machine_survey.hpp"

#include <dirent.h>

#include <algorithm>

#include "base/embedded.hpp"
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/glob.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/init/own_servers.hpp"
#include "config/init/own_settings.hpp"
#include "config/init/survey.hpp"
#include "config/toml_text.hpp"
#include "sandbox/plan/host_paths.hpp"
#include "sandbox/plan/system.hpp"

namespace cofferdam::config {

EmbeddedFiles preset_files();

namespace {

class MachineSurveyor {
 public:
  MachineSurveyor(const Json& markers, const std::vector<std::string>& presets, const Environment& host)
      : presets_(presets), host_(host) {
    for (const auto& [kind, patterns] : markers.members()) {
      // One folder down too, where a repository of several languages keeps them.
      const std::string any = "{,*/}{" + join(patterns.texts(), ",") + "}";
      if (!matching_paths(host.directory, any).empty()) kinds_.push_back(kind);
    }
  }

  void look_for(const Json& tool) {
    name_ = tool["name"].text();
    const bool suits = std::ranges::count(presets_, tool["preset"].text()) > 0 ||
                       std::ranges::find_first_of(kinds_, tool["for"].texts()) != kinds_.end();
    if (suits && tool["servers"].is_object()) add_servers(tool["servers"]);
    const std::string root = find_root(tool, suits);
    if (root.empty() && !tool["root"].is_null()) return;
    const bool is_in_use = tool["through"].is_string()
                               ? host_.find_program(tool["through"].text()).has_value()
                               : !root.empty() && is_on_path(root);
    if (!suits && (tool["preset"].is_string() || !is_in_use)) return;

    for (const std::string& path : paths_below(root, tool["programs"])) add_program(path);
    for (const std::string& command : tool["commands"].texts()) add_command(command);
    // Caches are large, so only those of the project's own languages are taken; but a tool may run from one.
    for (const std::string& path : paths_below(root, tool["cache"])) {
      if ((suits || is_on_path(path)) && is_folder(path)) add("files", "cache", path);
    }
    for (const std::string& path : paths_below(root, tool["share"])) add_shared(path);
    for (const std::string& path : paths_below(root, suits ? tool["settings"] : Json())) add_settings(path);
    add_variables(tool, root);
  }

  MachineSurvey finish() && {
    for (const auto& [name, places] : shown_.members())
      survey_.summary.push_back(fmt::format("{}: {}", name, printable(join(places.texts(), ", "))));
    return std::move(survey_);
  }

 private:
  /// Empty if it starts with a variable that is not set.
  [[nodiscard]] std::string expand(const std::string& place) const {
    if (!place.starts_with('$')) return host_.resolve(place, "/");
    const std::size_t slash = std::min(place.find('/'), place.size());
    const std::string value = host_.get(place.substr(1, slash - 1)).value_or("");
    return value.starts_with('/') ? normalise_path(value + place.substr(slash)) : "";
  }

  /// What lies in the project is inside already, and the project's files may have put it there.
  [[nodiscard]] bool can_show(const std::string& path) const {
    const Result<std::string> real = real_path(path);
    return real && !is_within(path, host_.directory) && !is_within(*real, host_.directory) &&
           sandbox::check_shareable(*real, host_);
  }

  [[nodiscard]] std::string find_root(const Json& tool, bool may_ask) const {
    std::vector<std::string> places = tool["root"].texts();
    if (may_ask && tool["ask"].is_string()) {
      const std::string answer(trim(ask_own_tool(tool["ask"].text(), host_)));
      if (answer.starts_with('/')) places.insert(places.begin(), answer);
    }
    for (const std::string& place : places) {
      std::string root = expand(place);
      if (!root.empty() && is_folder(root) && can_show(root)) return root;
    }
    return "";
  }

  [[nodiscard]] bool is_on_path(const std::string& root) const {
    const std::string path = host_.get("PATH").value_or("");
    return std::ranges::any_of(split(path, ':'), [&](std::string_view folder) {
      return folder.starts_with('/') && is_within(normalise_path(folder), root);
    });
  }

  [[nodiscard]] std::vector<std::string> paths_below(const std::string& root, const Json& patterns) const {
    std::vector<std::string> paths;
    for (const std::string& pattern : patterns.texts()) {
      for (std::string& path : matching_paths(root, pattern)) {
        if (can_show(path)) paths.push_back(std::move(path));
      }
    }
    return paths;
  }

  [[nodiscard]] std::string as_written(const std::string& path) const {
    return path.starts_with('/') && is_within(path, host_.home) ? "~/" + relative_path(path, host_.home)
                                                                : path;
  }

  [[nodiscard]] bool is_inside_already(const std::string& path) const {
    return sandbox::is_system_program(path) ||
           std::ranges::any_of(mounted_, [&](const std::string& other) { return is_within(path, other); });
  }

  void add(const char* table, const char* key, const std::string& entry) {
    Json& list = member_or(member_or(survey_.document, table, Json::object()), key, Json::array());
    if (std::ranges::count(list.items(), Json(as_written(entry))) > 0) return;
    list.push(as_written(entry));
    if (entry.starts_with('/')) mounted_.push_back(entry);
    member_or(shown_, name_, Json::array()).push(as_written(entry));
  }

  void add_program(const std::string& path) {
    if (!is_inside_already(path)) add("files", "programs", path);
  }

  /// By name, so that the config follows the user's PATH from one version to the next.
  void add_command(const std::string& command) {
    const std::optional<std::string> found = host_.find_program(command);
    if (!found || !can_show(*found)) return;
    if (!is_inside_already(*found) || !is_inside_already(real_path(*found).value_or(*found)))
      add("files", "programs", command);
  }

  void add_shared(const std::string& path) {
    add("agent", "share", path);
    // Skills are often linked in from where they were installed.
    for (const FolderEntry& entry : list_folder(path).value_or(std::vector<FolderEntry>())) {
      const std::string target =
          entry.type == DT_LNK ? real_path(join_path(path, entry.name)).value_or("") : "";
      if (!target.empty() && can_show(target) && !is_inside_already(target)) add("files", "read", target);
    }
  }

  void add_settings(const std::string& path) {
    if (!is_within(path, host_.home)) return;
    if (const Result<Json> settings = read_own_settings(path); !settings) {
      survey_.notes.push_back(
          fmt::format("your settings for {} were left out: {}", name_, settings.error().message));
    } else {
      add("agent", "settings", path);
    }
  }

  void add_servers(const Json& where) {
    const std::string& file = where["file"].text();
    const OwnServers servers = find_own_servers(host_.resolve(file, "/"), where["key"].text(), host_);
    survey_.suggestions += servers.suggestions;
    survey_.notes.insert(survey_.notes.end(), servers.notes.begin(), servers.notes.end());
    for (const std::string& command : servers.commands) add_command(command);
    for (const std::string& path : servers.installations) {
      if (can_show(path)) add_program(path);
    }
    if (servers.carried.members().empty()) return;
    member_or(member_or(survey_.document, "agent", Json::object()), "files", Json::object())
        .set(file, Json::object({{where["key"].text(), servers.carried}}));
    for (const auto& [name, server] : servers.carried.members())
      member_or(shown_, name_, Json::array()).push("the MCP server " + name);
  }

  void add_variables(const Json& tool, const std::string& root) {
    const auto set = [&](const std::string& name, const std::string& value) {
      member_or(member_or(survey_.document, "env", Json::object()), "set", Json::object()).set(name, value);
    };
    // The last place is the one in which the tool looks unless it is told otherwise.
    if (tool["variable"].is_string() && root != expand(tool["root"].items().back().text()))
      set(tool["variable"].text(), root);
    for (const auto& [name, value] : tool["env"].members())
      set(name, replace_all(value.text(), "{root}", root));
    for (const std::string& name : tool["pass"].texts())
      member_or(member_or(survey_.document, "env", Json::object()), "pass", Json::array()).push(name);
  }

  const std::vector<std::string>& presets_;
  const Environment& host_;
  std::vector<std::string> kinds_;    ///< The markers that the project has.
  std::string name_;                  ///< Of the tool that is being looked for.
  std::vector<std::string> mounted_;  ///< Absolute.
  Json shown_ = Json::object();
  MachineSurvey survey_;
};

}  // namespace

Result<MachineSurvey> survey_machine(const std::vector<std::string>& presets, const Environment& host) {
  const Json known = TRY(parse_toml(preset_files().find("_machine.toml").value_or("")));
  MachineSurveyor surveyor(known["markers"], presets, host);
  for (const Json& tool : known["tool"].items()) surveyor.look_for(tool);
  return std::move(surveyor).finish();
}

}  // namespace cofferdam::config
