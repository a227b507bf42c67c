#include "config/presets/presets.hpp"

#include <algorithm>

#include "base/embedded.hpp"
#include "base/json/document.hpp"
#include "base/json/fields.hpp"
#include "base/text/text.hpp"
#include "config/presets/options.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::config {

EmbeddedFiles preset_files();

namespace {

constexpr std::string_view preset_ending = ".toml";

/// Adds to `base` what it lacks: tables are merged and lists joined, and a value that it has stays.
void merge_beneath(Json& base, const Json& addition) {
  if (base.is_array()) {
    for (const Json& item : addition.items()) {
      if (std::ranges::find(base.items(), item) == base.items().end()) base.push(item);
    }
  }
  if (!base.is_object()) return;
  for (const auto& [key, value] : addition.members()) {
    if (Json* present = base.find(key)) {
      merge_beneath(*present, value);
    } else {
      base.set(key, value);
    }
  }
}

Result<Json> read_preset_file(const std::string& name) {
  Json preset = TRY(parse_toml(preset_files().find(name + std::string(preset_ending)).value_or("")));
  const std::string base = preset["about"]["extends"].text();
  for (const std::string& piece : preset["about"]["includes"].texts())
    merge_beneath(preset, TRY(read_preset_file(piece)));
  if (!base.empty()) merge_beneath(preset, TRY(read_preset_file(base)));
  return preset;
}

/// A string that is just "${NAME}" becomes that value, of any type. Elsewhere the value's text is pasted in.
Json substitute_text(std::string_view text, const Json& values) {
  std::string filled;
  for (std::size_t open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
    const std::size_t close = std::min(text.find('}', open), text.size() - 1);
    const Json& value = secrets::field_at(values, text.substr(open + 2, close - open - 2));
    if (filled.empty() && open == 0 && close + 1 == text.size()) return value;
    filled.append(text.substr(0, open)).append(value.text()).append(value.number_text());
    text.remove_prefix(close + 1);
  }
  return filled.append(text);
}

/// A key or an item whose value comes out as null is dropped, so an option that was not given sets nothing.
/// An item that comes out as a list gives its items.
Json substitute(const Json& shape, const Json& values) {
  if (shape.is_string()) return substitute_text(shape.text(), values);
  Json filled = shape;
  if (shape.is_array()) filled = Json::array();
  for (const Json& item : shape.items()) {
    Json value = substitute(item, values);
    if (item.is_string() && value.is_array()) {
      for (Json& inner : value.items()) filled.push(std::move(inner));
    } else if (!value.is_null()) {
      filled.push(std::move(value));
    }
  }
  for (auto& [key, member] : filled.members()) member = substitute(member, values);
  std::erase_if(filled.members(), [](const Json::Member& member) { return member.second.is_null(); });
  return filled;
}

void set_all_lines(Json& value, std::uint32_t line) {
  value.set_line(line);
  for (Json& item : value.items()) set_all_lines(item, line);
  for (auto& [key, member] : value.members()) set_all_lines(member, line);
}

/// `when` gives each option a value, a list of values, or whether it is set and true.
bool part_applies(const Json& part, const Json& values) {
  return std::ranges::all_of(part["when"].members(), [&](const Json::Member& condition) {
    const Json& value = values[condition.first];
    const Json& wanted = condition.second;
    if (wanted.is_array()) return std::ranges::find(wanted.items(), value) != wanted.items().end();
    if (!wanted.is_bool()) return value == wanted;
    return wanted.is_true() == !(value.is_null() || value == Json(false) || value == Json::array());
  });
}

/// The piece of config that a preset stands for.
Json build_preset(const Json& preset, Json values) {
  for (const auto& [name, shape] : preset["define"].members()) values.set(name, substitute(shape, values));
  Json built = Json::object();
  for (Json part : preset["part"].items()) {
    if (!part_applies(part, values)) continue;
    const Json items = part["each"].is_null() ? Json::array({nullptr}) : values[part["each"].text()];
    for (const auto& [name, shape] : part["set"].members()) values.set(name, substitute(shape, values));
    for (const char* key : {"when", "each", "set"}) part.erase(key);
    for (const Json& item : items.items()) merge_beneath(built, substitute(part, values.set("item", item)));
  }
  return built;
}

struct UsedPreset {
  std::string name;
  std::uint32_t line;
  Json preset;

  [[nodiscard]] const std::string& base() const { return preset["about"]["extends"].text(); }
};

Result<std::vector<UsedPreset>> read_used_presets(const Json& written) {
  const Json& use = written["use"];
  const auto is_name = [](const Json& item) { return item.is_string(); };
  if (!use.is_null() && (!use.is_array() || !std::ranges::all_of(use.items(), is_name))) {
    return bad_value(use, "`use` must be a list of presets, such as [\"claude-code\"]");
  }
  std::vector<UsedPreset> used;
  for (const Json& name : use.items()) {
    Result<Json> preset = load_preset(name.text());
    if (!preset) return bad_value(name, "{}", preset.error().message);
    used.push_back({name.text(), name.line(), std::move(*preset)});
  }
  return used;
}

Status check_preset_tables(const Json& written, const std::vector<UsedPreset>& used) {
  const Json& use = written["use"];
  const Json& tables = written["preset"];
  if (!tables.is_null() && !tables.is_object())
    return bad_value(tables, "`preset` holds tables such as [preset.npm]");
  for (const auto& [name, table] : tables.members()) {
    if (std::ranges::find(used, name, &UsedPreset::name) != used.end()) continue;
    return bad_value(table, "[preset.{0}] has no effect, because \"{0}\" is not in `use`{1}",
                     printable(name, 80), did_you_mean(name, use.texts()));
  }
  return {};
}

/// A preset can bring in another. If that is in use anyway, it keeps its own credential.
Status follow_use(Json& built, std::uint32_t line, std::vector<UsedPreset>& used) {
  for (const std::string& name : built["use"].texts()) {
    const auto covers = [&](const UsedPreset& other) { return other.name == name || other.base() == name; };
    if (std::ranges::any_of(used, covers)) {
      built.erase("secrets");
    } else {
      used.push_back({name, line, TRY(load_preset(name))});
    }
  }
  built.erase("use");
  return {};
}

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : preset_files().files) {
    if (!file.name.starts_with('_'))
      names.emplace_back(file.name.substr(0, file.name.size() - preset_ending.size()));
  }
  return names;
}

Result<Json> load_preset(const std::string& name) {
  const std::vector<std::string> names = preset_names();
  if (std::ranges::find(names, name) != names.end()) return read_preset_file(name);
  const std::string hint = did_you_mean(name, names);
  return bad_input("there is no preset `{}`{}", printable(name, 80),
                   hint.empty() ? "; there are " + join(names, ", ") : hint);
}

Result<Json> expand_presets(const Json& written, Origin& origin) {
  std::vector<UsedPreset> used = TRY(read_used_presets(written));
  Json document = written;
  document.erase("use");
  document.erase("preset");
  for (std::size_t at = 0; at < used.size(); ++at) {
    const UsedPreset& each = used[at];
    // A preset that another one extends is part of that one, and they share their options.
    if (std::ranges::find(used, each.name, &UsedPreset::base) != used.end()) continue;
    Json given = written["preset"][each.name];
    if (given.is_null()) given = Json::object();
    if (given.line() == 0) given.set_line(each.line);
    merge_beneath(given, written["preset"][each.base()]);
    Json values = TRY(read_preset_options(each.name, each.preset["options"], given, written, origin.host));
    Json built = build_preset(each.preset, values.set("home", origin.host.home));
    set_all_lines(built, each.line);
    TRY(follow_use(built, each.line, used));
    merge_beneath(document, built);
  }
  TRY(check_preset_tables(written, used));
  return document;
}

}  // namespace cofferdam::config
