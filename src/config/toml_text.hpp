// Writes config for people to read: what `init` makes and what `policy suggest` offers.
#pragma once

#include <string>
#include <string_view>

#include "base/json/json.hpp"

namespace cofferdam::config {

/// The member `key` of a table that is being drafted. If there is none, it starts as `empty`.
Json& member_or(Json& table, std::string_view key, Json empty);

std::string toml_key(std::string_view key);
/// One line, with hidden characters escaped. TOML has no null: see `holds_null`.
std::string toml_value(const Json& value);
bool holds_null(const Json& value);

/// `header`, if there is one, and a line for each member of `table`. A long list gets a line for each item.
std::string toml_table(std::string_view header, const Json& table);
/// A whole file, with a header for each table.
std::string toml_document(const Json& document);

}  // namespace cofferdam::config
