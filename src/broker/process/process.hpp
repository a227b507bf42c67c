// The broker's process, from the fork on. broker/terms/protocol.hpp has what it and the supervisor say to
// each other.
#pragma once

#include "base/ipc/channel.hpp"
#include "broker/terms/options.hpp"

namespace cofferdam::broker {

/// Confines the calling process, and serves until the supervisor has gone.
[[noreturn]] void run_broker(const Options& options, const Channel& control, const Channel& reports);

bool has_https_route(const std::vector<policy::Route>& routes);

}  // namespace cofferdam::broker
