// One RUN step of a build, as a run of its own; see image/build/roles.hpp.
#pragma once

#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::fleet {

/// Must be called on the main thread of a process that has no other.
Result<int> run_build_step(const Environment& host);

}  // namespace cofferdam::fleet
