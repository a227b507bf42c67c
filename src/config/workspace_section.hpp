#pragma once

#include "base/fields.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct WorkspaceSection {};

Result<WorkspaceSection> read_workspace_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
