#pragma once

#include "base/fields.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct GateSection {};

Result<GateSection> read_gate_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
