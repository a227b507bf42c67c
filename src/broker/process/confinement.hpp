// The broker parses hostile traffic while it holds the secrets, so it gives up all that it does not need.
#pragma once

#include "base/error.hpp"

namespace cofferdam::broker {

/// For good: no capability, no new program or process, no file but the system's certificates to read, no
/// socket but TCP, and no debugger. Fails unless the restrictions are seen to hold.
/// It loads its libraries first.
Status confine_broker();

/// For a broker with no route, which loads no library and so starts sooner. The same, but that it can read
/// and map the system's libraries until it calls `confine_broker`.
Status confine_idle_broker();

}  // namespace cofferdam::broker
