// `--backend`, for every command that starts runs.
#pragma once

#include "cli/command.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::cli {

Parameter backend_parameter();
/// `config` with the back end that the flag names, if it is given.
Result<config::Config> with_backend(const Arguments& arguments, Result<config::Config> config);

}  // namespace cofferdam::cli
