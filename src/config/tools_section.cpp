#include "config/tools_section.hpp"

namespace cofferdam::config {

Result<ToolsSection> read_tools_section(Fields& /*top*/, Origin& /*origin*/) {
  return ToolsSection{};
}

}  // namespace cofferdam::config
