// JSON with comments, as Gemini CLI and VS Code take their settings. Not for a file that is written back.
#pragma once

#include <string_view>
#include "base/json/json.hpp"

namespace cofferdam {

/// The values know their lines.
Result<Json> parse_commented_json(std::string_view text);

}  // namespace cofferdam
