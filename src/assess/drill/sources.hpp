// The config's secrets in a drill. A real value is read only so that its copies can be swapped.
#pragma once

#include <string>
#include <vector>

#include "assess/drill/secrets.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::assess {

/// Makes up a value for each secret of the config and of its tool servers, and has it stand in for the real
/// one if a variable or a regular file gives that. No command is run and nothing is renewed.
Status make_up_configured_secrets(const config::Config& config, const Environment& host,
                                  DrillSecrets& secrets);

/// The files that those secrets come from, which a real run hides.
Result<std::vector<std::string>> secret_holders(const config::Config& config, const Environment& host);

}  // namespace cofferdam::assess
