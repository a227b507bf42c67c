#include "config/init/survey.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/init/lock_files.hpp"
#include "config/presets/options.hpp"
#include "config/presets/presets.hpp"
#include "net/sockets.hpp"
#include "workspace/git/config.hpp"

namespace cofferdam::config {
namespace {

constexpr Millis ask_timeout{30'000};

/// The host's variables, with no folder of the project on PATH.
Variables variables_for_asking(const Environment& host) {
  std::vector<std::string> folders;
  const std::string path = host.get("PATH").value_or("");
  for (const std::string_view folder : split(path, ':')) {
    if (folder.starts_with('/') && !is_within(normalise_path(folder), host.directory))
      folders.emplace_back(folder);
  }
  Variables variables = host.variables;
  variables["PATH"] = folders.empty() ? "/usr/bin:/bin" : join(folders, ":");
  return variables;
}

/// The addresses that `command` prints, one a line. A user and password in one are dropped.
std::vector<std::string> ask_for_addresses(const std::string& command, const Environment& host,
                                           bool& had_password) {
  const std::string answer = ask_own_tool(command, host);
  std::vector<std::string> addresses;
  for (const std::string_view line : split(answer, '\n')) {
    std::string text(trim(line));
    const std::size_t start = text.find("://");
    if (start == std::string::npos) continue;
    const std::size_t at = text.rfind('@', text.find('/', start + 3));
    if (at != std::string::npos && at > start) {
      text.erase(start + 3, at - start - 2);
      had_password = true;
    }
    if (parse_address_pattern(text) && std::ranges::find(addresses, text) == addresses.end())
      addresses.push_back(text);
  }
  return addresses;
}

/// "OWNER/NAME" if the remote `origin` is on `server`. The file is read, and git is not run.
std::string origin_repository(const std::string& server, const Environment& host) {
  std::string folder = host.directory;
  while (folder != "/" && !exists(join_path(folder, ".git"))) folder = parent_path(folder);
  std::string git = join_path(folder, ".git");
  if (const std::string link = is_folder(git) ? "" : read_file(git, 4096).value_or("");
      link.starts_with("gitdir:")) {
    git = host.resolve(trim(link.substr(link.find(':') + 1)), folder);
    git = host.resolve(trim(read_file(join_path(git, "commondir"), 4096).value_or(".")), git);
  }
  const auto settings = workspace::parse_git_config(
      read_file(join_path(git, "config"), workspace::max_git_config).value_or(""));
  if (!settings) return "";
  for (const workspace::GitSetting& setting : *settings) {
    if (setting.key() != "remote.origin.url" || !setting.value) continue;
    const std::string_view url = *setting.value;
    for (const std::string& lead : {"://" + server + "/", "@" + server + "/", "@" + server + ":"}) {
      if (!url.contains(lead)) continue;
      std::string_view name = url.substr(url.find(lead) + lead.size());
      if (name.ends_with('/')) name.remove_suffix(1);
      if (name.ends_with(".git")) name.remove_suffix(4);
      return std::string(name);
    }
  }
  return "";
}

/// A lock file is the project's, so it cannot grant an address. It chooses among those that the user's own
/// tools have built in, and the others are only named.
void follow_lock_files(const Json& preset, const Environment& host, SurveyedPreset& surveyed,
                       Survey& survey) {
  std::set<std::string> origins = origins_in_lock_files(preset["about"]["locks"].texts(), host.directory);
  const auto take_origin = [&](const std::string& address) {
    const auto url = net::Url::parse(address);
    return url && origins.erase(url->scheme + "://" + url->authority()) > 0;
  };
  for (const auto& [key, value] : surveyed.options.members()) {
    if (key == "registry") take_origin(value.text());
    for (const std::string& address : value.texts()) take_origin(address);
  }
  if (origins.empty()) return;
  bool had_password = false;
  for (const std::string& address :
       ask_for_addresses(preset["about"]["built_in"].text(), host, had_password)) {
    if (take_origin(address))
      surveyed.options.set("downloads", Json(surveyed.options["downloads"]).push(address));
  }
  if (origins.empty()) return;
  survey.notes.push_back(
      fmt::format("a lock file names {}; add what you trust of that to `downloads` in [preset.{}]",
                  printable(join({origins.begin(), origins.end()}, ", "), 400), surveyed.name));
}

SurveyedPreset fill_in_preset(const std::string& name, const Json& preset, const Environment& host,
                              Survey& survey) {
  SurveyedPreset surveyed{name};
  bool had_password = false;
  for (const auto& [key, option] : preset["options"].members()) {
    if (!option["example"].is_null()) surveyed.examples.set(key, option["example"]);
    if (option["type"] == "repository") {
      const auto server = net::Url::parse(preset["options"]["server"]["default"].text());
      const std::string repository = server ? origin_repository(server->server.host, host) : "";
      if (!repository.empty()) surveyed.options.set(key, repository);
    }
    if (!option["ask"].is_string() || !exists(join_path(host.directory, option["ask_for"].text()))) continue;
    const std::vector<std::string> addresses = ask_for_addresses(option["ask"].text(), host, had_password);
    if (!addresses.empty())
      surveyed.options.set(key, option["type"] == "addresses" ? Json(addresses) : Json(addresses.front()));
  }
  for (const auto& [key, option] : preset["options"].members()) {
    if (!option["required"].is_true() || !option["variables"].is_null() ||
        surveyed.options.find(key) != nullptr)
      continue;
    surveyed.obstacle = fmt::format("set `{}` in [preset.{}] to {}", key, name, option["help"].text());
  }
  if (const auto checked = read_preset_options(name, preset["options"], surveyed.options, {}, host);
      !checked && surveyed.obstacle.empty()) {
    surveyed.obstacle = checked.error().message;
  }
  if (surveyed.obstacle.empty()) follow_lock_files(preset, host, surveyed, survey);
  if (had_password) {
    survey.notes.push_back(
        fmt::format("the address for {0} held a password, which was left out: put it in [secrets], and set "
                    "`secret` and `auth` in [preset.{0}]",
                    name));
  }
  return surveyed;
}

bool suits_project(const Json& preset, const Environment& host) {
  const std::string& program = preset["about"]["program"].text();
  if (!program.empty()) return host.find_program(program).has_value();
  return std::ranges::any_of(preset["about"]["markers"].items(), [&](const Json& marker) {
    return exists(join_path(host.directory, marker.text()));
  });
}

}  // namespace

std::string ask_own_tool(const std::string& command, const Environment& host) {
  const auto answer = capture({.command = {"/bin/sh", "-c", command},
                               .variables = variables_for_asking(host),
                               .directory = is_folder(host.home) ? host.home : "/"},
                              "", ask_timeout);
  return answer ? answer->output : "";
}

std::string preset_for_program(const std::string& program) {
  // Every run with no config asks this, so only a preset that is named after the program is parsed.
  for (const std::string& name : preset_names()) {
    const std::string command = file_name(program);
    if (name.starts_with(command) && load_preset(name).value_or(Json())["about"]["program"] == command)
      return name;
  }
  return "";
}

Result<Survey> survey_project(const std::vector<std::string>& wanted, const Environment& host) {
  bool agent_named = false;
  for (const std::string& name : wanted)
    agent_named |= TRY(load_preset(name))["about"]["program"].is_string();

  Survey survey;
  std::vector<std::size_t> logged_out;
  bool any_logged_in = false;
  for (const std::string& name : preset_names()) {
    const Json preset = TRY(load_preset(name));
    const bool is_wanted = std::ranges::find(wanted, name) != wanted.end();
    const bool is_agent = preset["about"]["program"].is_string();
    const bool by_remote = !preset["options"]["repository"].is_null();
    if (!is_wanted && !by_remote && ((is_agent && agent_named) || !suits_project(preset, host))) continue;
    SurveyedPreset surveyed = fill_in_preset(name, preset, host, survey);
    if (by_remote && !is_wanted && !surveyed.obstacle.empty()) continue;
    if (is_agent) {
      const bool logged_in = !detect_option(preset["options"]["login"], {}, host).is_null();
      any_logged_in |= logged_in;
      if (!logged_in) logged_out.push_back(survey.presets.size());
    }
    survey.presets.push_back(std::move(surveyed));
  }
  // A secret with no value stops every run, so an agent with no login is left out if another has one.
  for (const std::size_t index : logged_out) {
    SurveyedPreset& agent = survey.presets[index];
    if (any_logged_in && !agent_named) {
      agent.obstacle = "log in outside the sandbox, or export its API key";
    } else {
      survey.notes.push_back(
          fmt::format("{} has no login yet: log in outside the sandbox, or export its API key", agent.name));
    }
  }
  return survey;
}

}  // namespace cofferdam::config
