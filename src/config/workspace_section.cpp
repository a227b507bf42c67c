#include "config/workspace_section.hpp"

namespace cofferdam::config {

Result<WorkspaceSection> read_workspace_section(Fields& /*top*/, Origin& /*origin*/) {
  return WorkspaceSection{};
}

}  // namespace cofferdam::config
