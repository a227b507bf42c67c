// A fork of the supervisor, such as the broker, starts with the supervisor's command line and environment.
#pragma once

#include "base/error.hpp"

namespace cofferdam::sandbox {

/// Replaces the command line by the process's name, and erases the environment.
Status forget_supervisor();

}  // namespace cofferdam::sandbox
