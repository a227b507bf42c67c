// Changing the routes of a live run, under the same terms as its policy.
#pragma once

#include <cstdint>
#include <mutex>

#include "authority/approvals.hpp"
#include "authority/authority.hpp"
#include "run/context.hpp"

namespace cofferdam::run {

/// Thread-safe.
class RouteUpdates {
 public:
  explicit RouteUpdates(Context& context) : context_(context) {}

  /// Answers `{verb: "routes.update", route: [...], add?}` with an `authority::Update`. The routes replace
  /// those in force, or join them with `add`. The other members are those of "policy.update". May wait.
  Result<Json> propose(const Json& request, authority::Approvals& approvals);

 private:
  Status try_routes(const Json& request, authority::Approvals& approvals, authority::Update& update);

  Context& context_;
  std::mutex mutex_;
  std::int64_t version_ = 1;
};

}  // namespace cofferdam::run
