// Lets the gate try routes that a live run does not have yet. Its connections are served by the same tasks as
// any other, around a hub of their own: that has the new routes, a sink for every upstream, and no ledger.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "broker/state/hub.hpp"

namespace cofferdam::broker {

/// Must last as long as the loop.
class Rehearsal {
 public:
  explicit Rehearsal(const Hub& real);

  Status set_routes(std::vector<policy::Route> routes);
  void serve(Fd socket, const Listener& listener);
  /// The requests and raw connections that have reached the sink since this was last called.
  std::uint64_t take_arrivals() { return std::exchange(hub_.sunk, 0); }

 private:
  const Hub& real_;
  std::shared_ptr<Journal> journal_;
  Hub hub_;
};

}  // namespace cofferdam::broker
