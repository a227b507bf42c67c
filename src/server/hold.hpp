// The inside of a holder process; holder.hpp is its other end.
#pragma once

#include "base/channel.hpp"
#include "base/environment.hpp"

namespace cofferdam::server {

/// Must be called on the main thread of a process that has no other.
Status hold_run(const Channel& parent, const Environment& host);

}  // namespace cofferdam::server
