#include "run/machine/settings_files.hpp"

#include <algorithm>

#include "base/json/document.hpp"
#include "config/toml_text.hpp"

namespace cofferdam::run {

Result<Json> parse_settings(const std::string& path, std::string_view text) {
  Json settings = TRY(path.ends_with(".toml") ? parse_toml(text) : parse_json(text));
  if (!settings.is_object()) return bad_input("it holds no table of settings");
  return settings;
}

std::string settings_text(const std::string& path, const Json& settings) {
  return path.ends_with(".toml") ? config::toml_document(settings) : settings.pretty() + "\n";
}

void carry_changes(Json& settings, const Json& before, const Json& after) {
  if (before == after) return;
  if (settings.is_array() && after.is_array()) {
    const auto holds = [](const Json& list, const Json& item) {
      return std::ranges::find(list.items(), item) != list.items().end();
    };
    // What was added beside the old items stays, but order matters in a list such as a command's arguments.
    Json merged = after;
    for (const Json& item : settings.items()) {
      if (!holds(before, item) && !holds(after, item)) merged.push(item);
    }
    settings = std::move(merged);
    return;
  }
  if (!settings.is_object() || !after.is_object()) {
    settings = after;
    return;
  }
  for (const auto& [key, old] : before.members()) {
    Json* present = settings.find(key);
    if (present == nullptr || after.find(key) != nullptr) continue;
    if (*present == old) {
      settings.erase(key);
    } else if (present->is_object() || present->is_array()) {
      carry_changes(*present, old, present->is_array() ? Json::array() : Json::object());
    }
  }
  for (const auto& [key, value] : after.members()) {
    if (Json* present = settings.find(key)) {
      carry_changes(*present, before[key], value);
    } else if (before[key] != value) {
      settings.set(key, value);
    }
  }
}

}  // namespace cofferdam::run
