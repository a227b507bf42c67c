// An alert as JSON: as people and clients see it, and as the queue's files hold it.
#pragma once

#include <string>
#include <string_view>

#include "alerts/alert.hpp"
#include "base/error.hpp"

namespace cofferdam::alerts {

std::string write_stored_alert(const Alert& alert);
/// A newer format, and anything malformed, is bad input.
Result<Alert> read_stored_alert(std::string_view text);

}  // namespace cofferdam::alerts
