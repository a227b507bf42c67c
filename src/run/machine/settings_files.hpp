// Programs' settings files, in JSON or TOML as their names say.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::run {

inline constexpr std::size_t max_settings_size = std::size_t{4} << 20;

/// Anything but a table is bad input.
Result<Json> parse_settings(const std::string& path, std::string_view text);
std::string settings_text(const std::string& path, const Json& settings);

/// Makes in `settings` the changes that lead from `before` to `after`, and leaves the rest as it is.
void carry_changes(Json& settings, const Json& before, const Json& after);

}  // namespace cofferdam::run
