// [network] and [[route]].
#pragma once

#include <cstdint>
#include <vector>

#include "base/json/fields.hpp"
#include "broker/terms/options.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct NetworkSection {
  broker::Options broker;              ///< The routes, and how their upstreams are reached.
  std::vector<std::uint16_t> publish;  ///< Ports inside that are offered on the host's loopback.
};

Result<NetworkSection> read_network_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
