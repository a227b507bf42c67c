// The options that `mcp` and `hook` share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "run/standalone/standalone.hpp"

namespace cofferdam::cli {

/// The shared ones, followed by `more`.
std::vector<Parameter> standalone_parameters(const std::vector<Parameter>& more);
/// Options override the config. No config is looked for.
Result<run::StandaloneOptions> read_standalone_options(const Arguments& arguments, const Environment& host);
/// The shared options as words that mean the same from any folder.
std::vector<std::string> standalone_words(const Arguments& arguments, const Environment& host);

}  // namespace cofferdam::cli
