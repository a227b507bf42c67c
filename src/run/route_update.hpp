// Changing the routes of a live run, under the same terms as its policy.
#pragma once

#include <cstdint>
#include <mutex>

#include "authority/approvals.hpp"
#include "authority/authority.hpp"
#include "run/context.hpp"
#include "run/network_part.hpp"

namespace cofferdam::run {

/// Thread-safe.
class RouteUpdates {
 public:
  RouteUpdates(Context& context, NetworkPart& network) : context_(context), network_(network) {}

  /// Answers `{verb: "routes.update", route: [...], add?}` with an `authority::Update`. The routes replace
  /// those in force, or join them with `add`. The other members are those of "policy.update". May wait.
  Result<Json> propose(const Json& request, authority::Approvals& approvals);

 private:
  Status try_routes(const Json& request, authority::Approvals& approvals, authority::Update& update);

  Context& context_;
  NetworkPart& network_;
  std::mutex mutex_;
  std::int64_t version_ = 1;
};

}  // namespace cofferdam::run
