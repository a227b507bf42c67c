#pragma once

#include "base/fields.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct ToolsSection {};

Result<ToolsSection> read_tools_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
