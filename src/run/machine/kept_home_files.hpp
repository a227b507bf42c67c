// What Cofferdam itself puts into a kept home. It is done before the home's memory files are watched, so that
// none of it counts as the agent's writing.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "run/context/context.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// In the home at `folder`, makes the places that read-only mounts and links need, and brings the seeded
/// settings up to date: what the config has changed since they were seeded is changed in them, and the
/// agent's own changes stay. Adds a warning for each file that had to be replaced whole.
Status furnish_kept_home(const std::string& folder, const sandbox::Spec& spec, const Context& context,
                         std::vector<std::string>& warnings);

/// Whether the kept home's `item` lies under a mount of the host's own files, so that no run reads it.
bool is_covered_in_home(const std::string& item, const sandbox::Spec& spec);

}  // namespace cofferdam::run
