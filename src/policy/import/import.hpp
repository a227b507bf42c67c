// Policies of other tools, as ours. What cannot be carried over is listed, and always errs towards denial.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::policy {

struct Imported {
  Json rules = Json::array();
  std::vector<std::string> not_carried;  ///< Each names its place, the cause and what was done instead.
};

/// From `{tool: [[priority, effect, {argument: condition}, fallback]]}`.
Result<Imported> import_progent(const Json& document);

/// Where the paths in Claude Code's rules start.
struct PathBases {
  std::string settings;  ///< For "/x".
  std::string home;      ///< For "~/x".
  std::string working;   ///< For "x" and "./x".
};

/// From a settings file, or from its `permissions` alone.
Result<Imported> import_claude_code(const Json& document, const PathBases& bases);
bool looks_like_claude_code(const Json& document);

}  // namespace cofferdam::policy
