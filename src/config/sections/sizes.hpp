// The limits on a config's lists and tables, where each entry costs a mount, a process or a watch.
#pragma once

#include "base/json/json.hpp"

namespace cofferdam::config {

/// Bad input that names the first one which is too long, in the config or in one of its tool servers.
Status check_sizes(const Json& document);

}  // namespace cofferdam::config
