// Writes config for people to read: what `init` makes and what `policy suggest` offers.
#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"

namespace cofferdam::config {

/// One line, with hidden characters escaped. TOML has no null: see `holds_null`.
std::string toml_value(const Json& value);
bool holds_null(const Json& value);

/// `header`, if there is one, and a line for each member of `table`. A long list gets a line for each item.
std::string toml_table(std::string_view header, const Json& table);

}  // namespace cofferdam::config
