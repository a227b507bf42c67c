// An alert opens an incident at PagerDuty, which goes on paging until it is told more.
#pragma once

#include <string>

#include "alerts/alert.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::alerts {

/// Resolves the incidents of a test, and acknowledges those of a real alert, which only a person resolves.
/// One that stays open is a nuisance and no danger, so a failure is only told to the user.
void settle_incidents(const Alert& alert, const Environment& host);

/// `Queue::acknowledge`, and then `settle_incidents`.
Result<Alert> acknowledge(const std::string& prefix, const Acknowledger& by, const Environment& host);

}  // namespace cofferdam::alerts
