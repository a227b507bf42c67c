// The broker parses hostile traffic while it holds the secrets, so it gives up all that it does not need.
#pragma once

#include "base/error.hpp"

namespace cofferdam::broker {

/// For good: no capability, no new program or process, no file but the system's certificates to read, no
/// socket but TCP, and no debugger. Fails unless the restrictions are seen to hold.
Status confine_broker();

}  // namespace cofferdam::broker
