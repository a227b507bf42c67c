// The route checks, which share the broker's rehearsal with the isolation's probes.
#pragma once

#include <functional>
#include <vector>
#include "ledger/store/ledger.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

class RouteGatePart : public Part {
 public:
  /// As `NetworkPart::rehearse`, with the route checks sent meanwhile. Once, before this part's `probe`.
  virtual Result<std::vector<ledger::Event>> rehearse_beside(const std::function<void()>& probes) = 0;
};

}  // namespace cofferdam::run
