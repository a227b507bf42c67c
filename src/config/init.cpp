#include "config/init.hpp"

#include <cstdio>

#include "base/document.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "config/config.hpp"
#include "config/grants.hpp"
#include "config/import.hpp"
#include "config/presets.hpp"
#include "config/survey.hpp"
#include "config/toml_text.hpp"
#include "config/trust.hpp"
#include "workspace/sandbox_name.hpp"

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

Status draft_presets(const Survey& survey, Draft& draft) {
  Json use = Json::array();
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
  draft.text += toml_table("", Json::object({{"use", use}}));
  draft.text += "\n[agent]\ngit_identity = true  # commits inside carry your name and address\n" + tables;
  draft.notes.insert(draft.notes.end(), survey.notes.begin(), survey.notes.end());
  return {};
}

std::string draft_sections(const Json& document) {
  std::string text;
  for (const char* key : {"files", "workspace"}) {
    if (document[key].is_object()) text += "\n" + toml_table(fmt::format("[{}]", key), document[key]);
  }
  for (const auto& [name, secret] : document["secrets"].members())
    text += "\n" + toml_table(fmt::format("[secrets.{}]", name), secret);
  if (document["route"].is_null()) return text + std::string(draft_example);
  text += "\n# Each of these allows a whole host, which is also a way out. Narrow `allow` to what is needed.";
  for (const Json& route : document["route"].items()) text += "\n" + toml_table("[[route]]", route);
  return text;
}

Result<Imported> import_file(const std::string& path, const Environment& host) {
  const Json settings = TRY(load_document(host.resolve(path, host.directory)));
  Result<Imported> imported = import_settings(settings, host);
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
                 Json::object({{"name", TRY(workspace::SandboxName::parse(options.home_name)).text()}}));
  }
  Draft draft{.text = std::string(draft_heading), .left_out = std::move(imported.left_out)};
  TRY(draft_presets(TRY(survey_project(options.presets, host)), draft));
  draft.text += draft_sections(document);
  if (!draft.left_out.empty())
    draft.text += "\n# Not carried over:\n" + commented(join(draft.left_out, "\n"));
  for (std::string& line : describe_changes(Json::object(), document))
    draft.summary.push_back(std::move(line));
  if (const auto config = read_config(TRY(parse_toml(draft.text)), host.directory, host); !config) {
    return bad_input("nothing was written, because the config would not be valid: {}",
                     config.error().message);
  }
  return draft;
}

Status adopt_draft(const Draft& draft, const Environment& host) {
  const std::string path = join_path(host.directory, config_file_name);
  // The draft is what is trusted, whatever stands in the file a moment later.
  Config config = TRY(read_config(TRY(parse_toml(draft.text)), host.directory, host));
  config.path = path;
  if (std::rename(path.c_str(), (path + ".old").c_str()) != 0 && errno != ENOENT)
    return fail_errno("cannot set {} aside", path);
  TRY(write_file(path, draft.text, 0644));
  return grant_trust(config, host);
}

std::string suggest_home_name(const Environment& host) {
  constexpr std::size_t readable_part = 40;
  const std::string folder = workspace::SandboxName::after(file_name(host.directory)).text();
  return folder.substr(0, readable_part) + "-" + sha256_hex(host.directory).substr(0, 4);
}

}  // namespace cofferdam::config
