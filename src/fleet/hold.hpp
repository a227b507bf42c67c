// The inside of a holder process; holder.hpp is its other end.
#pragma once

#include "base/ipc/channel.hpp"
#include "base/os/environment.hpp"
#include "fleet/launch.hpp"
#include "run/context/request.hpp"

namespace cofferdam::fleet {

/// Must be called on the main thread of a process that has no other.
Status hold_run(const Channel& parent, const Environment& host);

Result<run::Request> request_of(const Launch& launch, const Environment& host);

}  // namespace cofferdam::fleet
