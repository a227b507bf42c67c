// Keeps sandboxes from meeting in a folder that one of them can write. A config names a folder of each
// sandbox's own with "{sandbox}" in its path, and what belongs to one user with "{user}".
#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "config/sections/config.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::fleet {

/// Whether `folder` is within one of `shared`. All are absolute and normal.
bool is_marked_shared(const std::string& folder, const std::vector<std::string>& shared);

/// Refuses a config under which one sandbox, or its tool server, could write what another can reach, unless
/// that folder is within one of `shared`. `workspace` is a folder that every sandbox sees, or empty.
Status refuse_shared_folders(const config::Config& config, const std::vector<std::string>& shared,
                             const std::string& workspace, const Environment& host);

/// A launch of `config` with "{user}" and "{sandbox}" filled in under `files`, `secrets` and `mcp`, and with
/// the writable folders that they name made. Both values must be safe as a file name and as a shell word.
Result<Launch> launch_of(const config::Config& config, const std::string& user, const std::string& sandbox,
                         const Environment& host);

}  // namespace cofferdam::fleet
