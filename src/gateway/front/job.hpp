// The gateway's worker, from its first order on.
#pragma once

#include "base/ipc/channel.hpp"

namespace cofferdam::gateway {

Status serve_as_gateway(const Channel& supervisor);

}  // namespace cofferdam::gateway
