// The MCP servers that the user has set up for an agent.
#pragma once

#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

/// Whether a word of a command, or a value, is or announces a credential. It errs towards yes.
bool passes_credential(const std::string& word);

struct OwnServers {
  /// Local servers that are given no credential, by name. They can run beside the agent, in its sandbox.
  Json carried = Json::object();
  std::vector<std::string> commands;       ///< What starts those.
  std::vector<std::string> installations;  ///< Where their scripts lie.
  std::string suggestions;  ///< An [mcp.NAME] table for each of the others, with no value in it.
  std::vector<std::string> notes;
};

/// Those under `key` in the agent's settings `file`, for all projects and for the working directory.
OwnServers find_own_servers(const std::string& file, const std::string& key, const Environment& host);

}  // namespace cofferdam::config
