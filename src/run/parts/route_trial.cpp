#include "run/parts/route_trial.hpp"

#include <algorithm>
#include <set>
#include "base/text/text.hpp"
#include "gate/routes/checks.hpp"
#include "gate/routes/sender.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::run {
namespace {

constexpr Millis trial_request_timeout{8000};

/// Fills in the reply of each check, and returns how many requests reached the sink.
Result<std::uint64_t> rehearse_plan(broker::Broker& broker, gate::RoutePlan& plan) {
  const policy::Route& route = *plan.route;
  const broker::Listener listener{route.host, route.scheme, broker::front_door_ipv4, route.port};
  gate::RouteOrder order{.tls_name = route.scheme == policy::Scheme::https ? plan.host : "",
                         .timeout = trial_request_timeout};
  for (const gate::RouteCheck& check : plan.checks) order.requests.push_back(check.request);
  const auto replies =
      gate::send_route_orders({order}, [&](const gate::RouteOrder&) { return broker.visit(listener); });
  for (std::size_t at = 0; at < plan.checks.size(); ++at) plan.checks[at].reply = replies.front()[at];
  const std::uint64_t arrivals = TRY(broker.count_arrivals());
  if (route.scheme != policy::Scheme::tcp) return arrivals;
  // Raw TCP has no reply to tell what became of it.
  plan.checks.front().reply.sunk = arrivals > 0;
  return 0;
}

}  // namespace

Status try_new_routes(Context& context, NetworkPart& network, const std::vector<policy::Route>& routes) {
  const std::vector<policy::Route> before = network.routes();
  std::set<std::string> origins;
  for (const policy::Route& route : routes) {
    if (std::ranges::find(before, route.written, &policy::Route::written) == before.end())
      origins.insert(route.origin());
  }
  if (origins.empty()) return {};
  std::vector<gate::RoutePlan> plans = gate::plan_route_checks(routes);
  std::erase_if(plans, [&](const gate::RoutePlan& plan) { return !origins.contains(plan.route->origin()); });
  TRY(network.broker().rehearse(routes));
  std::uint64_t arrivals = 0;
  for (gate::RoutePlan& plan : plans) arrivals += TRY(rehearse_plan(network.broker(), plan));

  gate::Report report;
  gate::judge_route_checks(plans, report);
  gate::judge_sink(plans, arrivals, report);
  events::RouteProbed event{.origins = {origins.begin(), origins.end()}};
  std::vector<std::string> faults;
  for (const gate::Probe& probe : report.probes) {
    event.probes[probe.id] = name_of(probe.result);
    if (probe.result == gate::Outcome::fail || probe.result == gate::Outcome::unknown)
      faults.push_back(probe.id + ": " + probe.evidence);
  }
  event.ok = faults.empty();
  TRY(context.record(event));
  return event.ok ? Status() : refuse("the route checks did not pass: {}", join(faults, "; "));
}

}  // namespace cofferdam::run
