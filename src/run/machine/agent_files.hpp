// The settings that a sandbox's home starts with.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "config/sections/secrets_section.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// The files of [agent] for a run that starts in `directory`. All are seeds. The config's tables are
/// laid over the user's own settings in the same file.
Result<std::vector<sandbox::File>> agent_files(const config::SecretsSection& section,
                                               const std::string& directory);

}  // namespace cofferdam::run
