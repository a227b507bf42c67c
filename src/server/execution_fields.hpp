// The keys that describe a command, in a job and in a request alike.
#pragma once

#include "base/fields.hpp"
#include "server/launch.hpp"

namespace cofferdam::server {

/// Takes `command`, `env`, `stdin` and `timeout`. Faults are left in `fields`.
Execution read_execution(Fields& fields);

}  // namespace cofferdam::server
