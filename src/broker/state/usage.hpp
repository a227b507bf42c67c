// How much each route has been used. The counts outlast any change to the routes. Pure.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "broker/io/loop.hpp"
#include "broker/terms/refusal.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::broker {

class RouteUsage {
 public:
  /// Counts a request or a raw connection, unless a limit refuses it. `size` is what it will send, if known.
  Judged<void> admit(const policy::Route& route, std::uint64_t size, Instant now);
  /// Counts bytes, unless they would pass the limit.
  Judged<void> send(const policy::Route& route, std::uint64_t size);

 private:
  [[nodiscard]] Judged<void> check_size(const policy::Route& route, std::uint64_t size) const;

  std::uint64_t requests_ = 0;
  std::uint64_t sent_ = 0;
  std::deque<Instant> recent_;  ///< The requests within the rate's period.
};

class Usage {
 public:
  /// Routes with the same name, origin and secret share their counts. The reference stays valid.
  RouteUsage& of(const policy::Route& route);

 private:
  std::map<std::string, RouteUsage> routes_;
};

}  // namespace cofferdam::broker
