#include "config/network_section.hpp"

namespace cofferdam::config {

Result<NetworkSection> read_network_section(Fields& /*top*/, Origin& /*origin*/) {
  return NetworkSection{};
}

}  // namespace cofferdam::config
