// The sandbox's network: loopback alone, with every address local, so that clients reach the broker's
// listeners with no proxy setting and are refused at once everywhere else.
#pragma once

#include "base/error.hpp"

namespace cofferdam::sandbox {

/// Where resolv.conf points. It is also an address of `lo`, since resolvers skip IPv4 on a host that has
/// none.
inline constexpr const char* resolver_address = "198.18.0.1";

/// Needs CAP_NET_ADMIN in the current network namespace.
Status configure_loopback();

}  // namespace cofferdam::sandbox
