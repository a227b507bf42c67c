#pragma once

#include "base/fields.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct NetworkSection {};

Result<NetworkSection> read_network_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
