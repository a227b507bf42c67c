// Patterns that start somewhere on the host, restated as patterns that start at a workspace.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"

namespace cofferdam::workspace {

/// What `pattern` matches in `workspace` when it is read as a path: absolute, after "~/", or from `folder`.
/// Empty if it cannot lead there. `workspace` is a real path.
std::vector<std::string> patterns_within(const std::string& workspace, std::string_view pattern,
                                         const std::string& folder, const Environment& host);

}  // namespace cofferdam::workspace
