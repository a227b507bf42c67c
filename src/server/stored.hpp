// The small JSON files in which the service and `batch` keep their state. Each carries a format version.
#pragma once

#include <optional>
#include <string>

#include "base/json.hpp"

namespace cofferdam::server {

inline constexpr int stored_format_version = 1;

/// Refuses a record that has no version, or a newer one.
Status check_stored_version(const Json& record);
/// Nothing if there is no such file.
Result<std::optional<Json>> read_stored(const std::string& path);
/// Adds the version, and makes the folder. On return the record outlives a loss of power.
Status write_stored(const std::string& path, Json record);
/// The names, without ".json", of the records in `folder`, which need not exist.
Result<std::vector<std::string>> list_stored(const std::string& folder);

}  // namespace cofferdam::server
