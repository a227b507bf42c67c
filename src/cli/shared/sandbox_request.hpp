// The arguments that `run` and `check` share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "run/context/request.hpp"

namespace cofferdam::cli {

/// The shared parameters, followed by `more`.
std::vector<Parameter> sandbox_parameters(std::vector<Parameter> more);
Result<run::Request> request_from(const Arguments& arguments, const Environment& host);
/// The folder of the project's config, or else the working directory.
std::string project_folder(const Environment& host);

}  // namespace cofferdam::cli
