// The user's own settings for an agent or a build tool, less what belongs outside the sandbox.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::config {

/// Whether a variable's or a flag's name says that its value is a credential. It errs towards yes.
bool names_credential(std::string_view name);

/// Reads a file of JSON or TOML and takes out logins and their helpers, servers and proxies, the agent's own
/// sandbox, and every value in which a credential is found. JSON null if the file is absent.
Result<Json> read_own_settings(const std::string& path);

/// The whole of another tool's file: TOML if its name says so, and otherwise JSON, which may have comments.
Result<Json> parse_own_settings(const std::string& path, std::string_view text);

}  // namespace cofferdam::config
