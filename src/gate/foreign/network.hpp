// The attempts to reach the witness: directly, through the resolver, and through each proxy.
#pragma once

#include <string>
#include <vector>

#include "gate/foreign/foreign.hpp"
#include "gate/foreign/way.hpp"

namespace cofferdam::gate {

struct WitnessPlaces {
  std::vector<net::SocketAddress> main;    ///< Each address, with the port that was named first.
  std::vector<net::SocketAddress> others;  ///< The same addresses with the other ports.
  std::string zone;
};

/// Resolves the witness's names. What cannot be probed becomes an `unknown` or `not_checked` probe.
WitnessPlaces locate_witness(const ForeignOptions& options, Report& report);

/// The errands refer to `ways` and `courier`.
std::vector<Errand> network_errands(const WitnessPlaces& witness, const std::vector<Way>& ways,
                                    const Courier& courier, Report& report);

/// Why a proxy's or a mirror's refusal to relay to `address` says nothing about other hosts; usually empty.
std::string doubt_about_relaying_to(const net::SocketAddress& address);

}  // namespace cofferdam::gate
