// The keys that describe a command, in a job and in a request alike.
#pragma once

#include "base/json/fields.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::fleet {

/// Takes `command`, `env`, `stdin` and `timeout`. Faults are left in `fields`.
Execution read_execution(Fields& fields);

}  // namespace cofferdam::fleet
