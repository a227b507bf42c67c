// A fork of the supervisor, such as init, starts with the supervisor's command line and environment.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::sandbox {

/// Replaces the command line by the process's name, and erases the environment and every copy on the heap of
/// the values of `variables`.
Status forget_supervisor(const std::vector<std::string>& variables);

}  // namespace cofferdam::sandbox
