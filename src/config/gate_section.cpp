#include "config/gate_section.hpp"

namespace cofferdam::config {

Result<GateSection> read_gate_section(Fields& /*top*/, Origin& /*origin*/) {
  return GateSection{};
}

}  // namespace cofferdam::config
