// Presets: pieces of config that ship as data in presets/ and are named in `use`.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

std::vector<std::string> preset_names();
/// `{about, options, part}` of a preset, with those of the one that it extends. docs/reference/presets.md
/// gives the format. An unknown name is bad input.
Result<Json> load_preset(const std::string& name);

/// `written` with the presets that it uses merged in, and without `use` and `[preset]`. Lists are joined, and
/// otherwise the user's own value wins. What a preset adds carries the line of its name in `use`.
Result<Json> expand_presets(const Json& written, Origin& origin);

}  // namespace cofferdam::config
