// Init is a fork of the supervisor, so it starts with the supervisor's command line and environment.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::sandbox {

/// Erases the command line and the environment, and every copy on the heap of the values of `variables`.
Status forget_supervisor(const std::vector<std::string>& variables);

}  // namespace cofferdam::sandbox
