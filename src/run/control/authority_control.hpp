// The control verbs by which a user outside the sandbox reaches an authority.
#pragma once

#include "authority/authority.hpp"
#include "run/control/verbs.hpp"

namespace cofferdam::run {

/// Answers `request` if it is one of them.
void control_authority(authority::Authority& authority, ControlRequest& request);

}  // namespace cofferdam::run
