// Changing the routes of a live run, under the same terms as its policy.
#pragma once

#include <cstdint>
#include <mutex>

#include "authority/approvals/approvals.hpp"
#include "authority/authority.hpp"
#include "run/context/context.hpp"
#include "run/control/verbs.hpp"
#include "run/parts/network_part.hpp"

namespace cofferdam::run {

/// Thread-safe.
class RouteUpdates {
 public:
  RouteUpdates(Context& context, authority::Journal& journal, NetworkPart& network)
      : context_(context), journal_(journal), network_(network) {}

  /// May wait.
  Result<authority::Update> propose(const verbs::UpdateRoutes& offer, authority::Approvals& approvals);

  /// Puts routes that have had a yes after those in force, once they have passed the route checks. Each takes
  /// the place of one that lacks only its `private`.
  Status add(const std::vector<policy::Route>& routes, const std::string& approved_by);
  /// Only the route checks of that.
  Status try_beside(const policy::Route& route);

 private:
  [[nodiscard]] Status check_secrets(const std::vector<policy::Route>& routes) const;
  Status try_routes(const verbs::UpdateRoutes& offer, authority::Approvals& approvals,
                    authority::Update& update);

  Context& context_;
  authority::Journal& journal_;
  NetworkPart& network_;
  std::mutex mutex_;
  std::int64_t version_ = 1;
};

}  // namespace cofferdam::run
