// [mcp.NAME], and the kinds of value that it shares with the tables beside it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "config/sections/tools_section.hpp"

namespace cofferdam::config {

Result<ToolServer> read_tool_server(const std::string& name, const Json& table, Origin& origin);

/// A list of globs for tools, or true for all.
std::vector<std::string> read_tool_globs(Fields& fields, std::string_view key);

/// Makes the program absolute if it is a relative path, and likewise a script that follows it. Such files
/// become part of the config, so that an agent's edit of one is not run unreviewed.
std::vector<std::string> resolve_command(std::vector<std::string> words, Origin& origin);

}  // namespace cofferdam::config
