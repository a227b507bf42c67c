// Lists of paths in a config. An entry that is mistyped so that it matches nothing would lift a restriction
// without a word, so what cannot have been meant is an error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json/fields.hpp"

namespace cofferdam::config {

/// As `Fields::texts`. Rejects an entry that is empty, has white space at an end, or has an invisible
/// character.
std::vector<std::string> read_paths(Fields& fields, std::string_view key);
/// Also rejects the syntax of other tools' patterns.
std::vector<std::string> read_patterns(Fields& fields, std::string_view key);

}  // namespace cofferdam::config
