#include "config/init/init.hpp"

#include <cstdio>
#include <cstring>

#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/init/import.hpp"
#include "config/init/import_codex.hpp"
#include "config/init/import_servers.hpp"
#include "config/init/machine_survey.hpp"
#include "config/init/own_settings.hpp"
#include "config/init/survey.hpp"
#include "config/presets/presets.hpp"
#include "config/sections/config.hpp"
#include "config/sections/network_section.hpp"
#include "config/toml_text.hpp"
#include "config/trust/grants.hpp"
#include "config/trust/trust.hpp"
#include "gate/notes/told.hpp"
#include "gate/routes/checks.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::config {
namespace {

constexpr std::string_view draft_heading =
    "# What `cofferdam run` grants in this project. After a change, run `cofferdam trust`.\n\n";

constexpr std::string_view draft_example = R"(
# To let the agent use a service without holding its key:
#
# [secrets.tracker]
# from = "env:TRACKER_TOKEN"
# env = "TRACKER_TOKEN"
#
# [[route]]
# host = "tracker.corp.test"
# allow = ["GET /api/issues/*"]
# secret = "tracker"
)";

std::string commented(std::string_view lines) {
  return lines.empty() ? "" : "# " + replace_all(trim(lines), "\n", "\n# ") + "\n";
}

/// Returns the tables of their options.
Result<std::string> draft_presets(const Survey& survey, Json& use, Draft& draft) {
  std::string tables;
  for (const SurveyedPreset& preset : survey.presets) {
    if (!preset.obstacle.empty()) {
      draft.notes.push_back(
          fmt::format("to use the preset {}: {}, and add it to `use`", preset.name, preset.obstacle));
      continue;
    }
    use.push(preset.name);
    std::string line =
        fmt::format("{}: {}", preset.name, TRY(load_preset(preset.name))["about"]["summary"].text());
    if (!preset.options.members().empty()) {
      line +=
          fmt::format(" ({})", printable(preset.options.members().front().second.is_string()
                                             ? preset.options.members().front().second.text()
                                             : join(preset.options.members().front().second.texts(), ", ")));
      tables += "\n" + toml_table(fmt::format("[preset.{}]", preset.name), preset.options) +
                commented(toml_table("", preset.examples));
    }
    draft.summary.push_back(std::move(line));
  }
  draft.notes.insert(draft.notes.end(), survey.notes.begin(), survey.notes.end());
  return tables;
}

std::string draft_machine(const Json& machine, const Json& imported_files) {
  Json agent = machine["agent"];
  agent.erase("files");
  std::string text = "\n[agent]\ngit_identity = true  # commits inside carry your name and address\n" +
                     toml_table("", agent);
  if (const Json& own = machine["agent"]["files"]; own.is_object())
    text += "\n" + toml_document(Json::object({{"agent", Json::object({{"files", own}})}}));

  Json files = imported_files;
  for (const auto& [key, paths] : machine["files"].members()) {
    Json list = files[key];
    for (const Json& path : paths.items()) list.push(path);
    files.set(key, std::move(list));
  }
  if (files.is_object()) text += "\n" + toml_table("[files]", files);
  if (!files["cache"].is_null())
    text +=
        "# `programs` are read-only. What a run writes to a `cache` is kept for this project, apart from "
        "yours.\n";
  if (machine["env"].is_object()) text += "\n" + toml_document(Json::object({{"env", machine["env"]}}));
  return text;
}

/// What the gate would say of the config's routes at its first start.
std::vector<std::string> advice_on(const Config& config) {
  gate::Report report;
  gate::list_ways_out(config.network->broker.routes, {"the workspace", "the workspace's files"}, report);
  return report.warnings;
}

Status put_config_in_place(const std::string& written, const std::string& path) {
  const std::string old = path + ".old";
  const bool replacing = exists(path);
  if (replacing && std::rename(path.c_str(), old.c_str()) != 0)
    return fail_errno("cannot set {} aside", printable(path));
  if (std::rename(written.c_str(), path.c_str()) == 0) return {};
  Failure failure = fail_errno("cannot write {}", printable(path));
  if (replacing) (void)std::rename(old.c_str(), path.c_str());
  return failure;
}

std::string draft_sections(const Json& document) {
  std::string text;
  if (document["workspace"].is_object()) text += "\n" + toml_table("[workspace]", document["workspace"]);
  for (const auto& [name, secret] : document["secrets"].members())
    text += "\n" + toml_table(fmt::format("[secrets.{}]", name), secret);
  for (const auto& [name, server] : document["mcp"].members())
    text += "\n" + toml_table(fmt::format("[mcp.{}]", name), server);
  if (!document["rules"].is_null())
    text += "\n# Each call is put to you. Change `ask` to `allow` for the tools that need no question.";
  for (const Json& rule : document["rules"].items()) text += "\n" + toml_table("[[rules]]", rule);
  if (document["route"].is_null()) return text + std::string(draft_example);
  text += "\n# Each of these allows a whole host, which is also a way out. Narrow `allow` to what is needed.";
  for (const Json& route : document["route"].items()) text += "\n" + toml_table("[[route]]", route);
  return text;
}

Result<Imported> import_document(const std::string& path, Json settings, const Environment& host) {
  if (lower(path).ends_with(".toml")) return import_codex(settings, host);
  if (settings.find("mcpServers") == nullptr) return import_settings(settings, host);
  const Json servers = Json::object({{"mcpServers", settings["mcpServers"]}});
  settings.erase("mcpServers");
  Imported imported = settings.find("sandbox") != nullptr ? TRY(import_settings(settings, host)) : Imported();
  TRY(import_servers(servers, "mcpServers", host, imported));
  return imported;
}

/// What was imported wins over what was found on the machine, so that no server is there twice.
void yield_to_import(Json& machine, const Json& imported) {
  for (const auto& [name, value] : imported["env"]["set"].members())
    machine.set("env", Json(machine["env"]).set("set", Json(machine["env"]["set"]).set(name, value)));
  if (!machine["agent"]["files"].is_object()) return;
  for (auto& [path, settings] : machine.find("agent")->find("files")->members()) {
    for (const char* key : {"mcpServers", "mcp_servers"}) {
      if (!settings[key].is_object()) continue;
      for (const auto& [name, server] : imported["mcp"].members()) settings.find(key)->erase(name);
    }
  }
}

Result<Imported> import_file(const std::string& path, const Environment& host) {
  const Json settings = TRY(parse_own_settings(path, TRY(read_text(host.resolve(path, host.directory)))));
  Result<Imported> imported = import_document(path, settings, host);
  if (!imported) return Failure(imported.error().in_file(path));
  return imported;
}

}  // namespace

Status check_init_folder(const Environment& host, bool replace) {
  if (is_within(real_path(host.home).value_or(host.home), host.directory)) {
    return refuse("no run starts in {}, which would put every key in reach; change to a project's folder",
                  printable(host.directory));
  }
  if (!replace && exists(join_path(host.directory, config_file_name))) {
    return refuse("{} is there already; edit it and run `cofferdam trust`, or start over with --force",
                  config_file_name);
  }
  return {};
}

Result<Draft> draft_config(const InitOptions& options, const Environment& host) {
  Imported imported = options.import_path.empty() ? Imported() : TRY(import_file(options.import_path, host));
  Json& document = imported.document;
  if (options.live) document.set("files", Json(document["files"]).set("live", true));
  if (!options.home_name.empty()) {
    document.set("workspace",
                 Json::object({{"name", TRY(storage::SandboxName::parse(options.home_name)).text()}}));
  }
  Draft draft{.text = std::string(draft_heading), .left_out = std::move(imported.left_out)};
  Json use = Json::array();
  const std::string preset_tables =
      TRY(draft_presets(TRY(survey_project(options.presets, host)), use, draft));
  MachineSurvey machine = options.bare ? MachineSurvey() : TRY(survey_machine(use.texts(), host));
  yield_to_import(machine.document, document);
  draft.shows_machine = !machine.summary.empty();
  draft.summary.insert(draft.summary.end(), machine.summary.begin(), machine.summary.end());
  draft.notes.insert(draft.notes.end(), machine.notes.begin(), machine.notes.end());
  draft.text += toml_table("", Json::object({{"use", use}})) +
                draft_machine(machine.document, document["files"]) + preset_tables + draft_sections(document);
  if (!machine.suggestions.empty()) {
    draft.text +=
        "\n# Your other MCP servers. Each gets a sandbox of its own, and needs its routes and rules for its "
        "tools.\n" +
        commented(machine.suggestions);
  }
  if (!draft.left_out.empty())
    draft.text += "\n# Not carried over:\n" + commented(join(draft.left_out, "\n"));
  for (std::string& line : describe_changes(Json::object(), document))
    draft.summary.push_back(std::move(line));
  const auto config = read_config(TRY(parse_toml(draft.text)), host.directory, host);
  if (!config) {
    return bad_input("nothing was written, because the config would not be valid: {}",
                     config.error().message);
  }
  for (std::string& advice : advice_on(*config)) draft.notes.push_back(std::move(advice));
  return draft;
}

Status adopt_draft(const Draft& draft, const Environment& host) {
  const std::string path = join_path(host.directory, config_file_name);
  // The draft is what is trusted, whatever stands in the file a moment later.
  Config config = TRY(read_config(TRY(parse_toml(draft.text)), host.directory, host));
  config.path = path;
  // Each step that needs room comes before the old config moves.
  const std::string written = path + ".new-" + random_hex(8);
  if (const Status saved = write_file(written, draft.text, 0644); !saved)
    return fail("cannot write {}, and nothing was changed: {}", config_file_name,
                std::strerror(saved.error().code));
  Status adopted = grant_trust(config, host);
  if (adopted) adopted = put_config_in_place(written, path);
  if (adopted) gate::remember_advice_given(config.written, host.state);
  (void)remove_tree(written);
  return adopted;
}

std::string suggest_home_name(const Environment& host) {
  constexpr std::size_t readable_part = 40;
  const std::string folder = storage::SandboxName::after(file_name(host.directory)).text();
  return folder.substr(0, readable_part) + "-" + sha256_hex(host.directory).substr(0, 4);
}

}  // namespace cofferdam::config
