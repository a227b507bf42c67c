// Turns the settings of sandbox-runtime, or the `sandbox` object of Claude Code's, into a config.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

struct Imported {
  Json document = Json::object();
  /// "KEY: why", for each setting that was not carried over, or not exactly. Safe on a terminal.
  std::vector<std::string> left_out;
};

/// The result never grants more than `settings` did: where a restriction cannot be expressed, the grant that
/// it restricts goes too. Relative paths start at the working directory. Errors carry their line.
Result<Imported> import_settings(const Json& settings, const Environment& host);

}  // namespace cofferdam::config
