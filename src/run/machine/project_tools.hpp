// What a project's installed packages rest on outside it. A tool that misses that builds them anew, and the
// new ones would then replace the user's.
#pragma once

#include <string>
#include <vector>

#include "sandbox/plan/host_paths.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// Looks from `spec.directory` up to the top of the workspace, and one folder down.
///
/// Shows the interpreter of a virtual environment, if a version manager holds it. One whose interpreter stays
/// out of sight is made read-only, with a warning.
///
/// Tells pnpm to use the store that the config names, or else the one that node_modules came from. Left to
/// itself it would choose another, because no hard link can lead from the workspace to the home.
void keep_installed_packages(const std::string& workspace, sandbox::HostPaths& paths, sandbox::Spec& spec,
                             std::vector<std::string>& warnings);

}  // namespace cofferdam::run
