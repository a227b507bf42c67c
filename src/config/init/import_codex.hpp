// Turns what Codex's config.toml says of its sandbox and its MCP servers into a config.
#pragma once

#include "config/init/import.hpp"

namespace cofferdam::config {

/// As `import_settings`.
Result<Imported> import_codex(const Json& settings, const Environment& host);

}  // namespace cofferdam::config
