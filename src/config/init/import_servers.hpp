// Turns the MCP servers of `.mcp.json`, or of Codex's config, into [mcp.NAME] tables and their rules.
#pragma once

#include <string>
#include "config/init/import.hpp"

namespace cofferdam::config {

/// Adds to `imported` the servers under `key` of `settings`. No credential is copied, and each call of a tool
/// is put to the user, as the agents do. Errors carry their line.
Status import_servers(const Json& settings, const std::string& key, const Environment& host,
                      Imported& imported);

}  // namespace cofferdam::config
