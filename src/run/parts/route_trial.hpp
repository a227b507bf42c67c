// The route checks, for routes that a live run is about to get.
#pragma once

#include <vector>
#include "policy/routes/route.hpp"
#include "run/context/context.hpp"
#include "run/parts/network_part.hpp"

namespace cofferdam::run {

/// Rehearses each origin at which `routes` differ from those in force, and records the outcome. Anything
/// short of a pass is a refusal. One at a time for a run.
Status try_new_routes(Context& context, NetworkPart& network, const std::vector<policy::Route>& routes);

}  // namespace cofferdam::run
