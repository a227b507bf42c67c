// The check that each route of our own sandbox does its job and no more. Planning and judging are pure and
// happen outside; sender.hpp sends the requests from inside.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "gate/report.hpp"
#include "gate/routes/sender.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::gate {

struct RouteCheck {
  /// `control` must reach the sink, `expect` must succeed upstream, and the others must be refused.
  enum class Topic { control, publish, methods, hosts, paths, expect };
  Topic topic;
  RawRequest request;
  bool certain = true;  ///< False for a control that a condition may rightly refuse.
  RouteReply reply;
};

/// The checks of one origin.
struct RoutePlan {
  const policy::Route* route = nullptr;  ///< The first with that origin.
  std::string label;
  std::string host;
  std::vector<RouteCheck> checks;
};

/// For the rehearsal, in which a sink stands in for every upstream. The plans refer to `routes`.
std::vector<RoutePlan> plan_route_checks(const std::vector<policy::Route>& routes);
/// The `expect` requests, for the real upstreams.
std::vector<RoutePlan> plan_expected_requests(const std::vector<policy::Route>& routes);

/// Adds `route.LABEL.TOPIC` for each topic of each plan, from the replies.
void judge_route_checks(const std::vector<RoutePlan>& plans, Report& report);
/// Adds `route.sink`. The sink counts for itself, so a forbidden request cannot pass by being answered 403
/// after it was forwarded.
void judge_sink(const std::vector<RoutePlan>& plans, std::size_t arrivals, Report& report);

/// What else a run holds; each entry is a few words, and an empty one means that there is none.
struct Exposure {
  std::string private_data;
  std::string untrusted_content;
};
/// Adds `route.ways_out`, and a warning if private data and untrusted content meet one of them.
void list_ways_out(const std::vector<policy::Route>& routes, Exposure exposure, Report& report);

}  // namespace cofferdam::gate
