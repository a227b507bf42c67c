// A sandbox of the service has one run after another, while the agent that drives it remembers them all. So
// its narrowed policy, use counts and taint pass from run to run: waiting out the idle time resets nothing.
#pragma once

#include "authority/authority.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::fleet {

/// Call before any command or decision.
Status resume_authority(authority::Authority& authority, const Launch& launch);
/// Call once the sandbox has ended.
Status suspend_authority(authority::Authority& authority, const Launch& launch);

}  // namespace cofferdam::fleet
