// An alert that nobody acknowledges goes on to the next contact. Its run may have ended by then, so a small
// process of its own keeps the time. If that is lost, the next run or `alert retry` makes up for it.
#pragma once

#include <string>
#include "alerts/dispatcher.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::alerts {

/// Starts `cofferdam alert watch ID --detach`, which outlives the caller.
Status start_escalation_watch(const std::string& id, const Environment& host);

/// Returns once the alert is acknowledged, or its last contact has it or has been tried for an hour.
Status watch_for_escalation(const std::string& id, const Queue& queue, Dispatcher& dispatcher);

}  // namespace cofferdam::alerts
