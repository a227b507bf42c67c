#include <algorithm>

#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/tools_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "gate/routes/checks.hpp"
#include "ledger/events/network.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::run {
namespace {

constexpr Millis route_request_timeout{8000};

class RouteGatePart : public Part {
 public:
  RouteGatePart(Context& context, NetworkPart& network) : context_(context), network_(network) {}

  Status probe(gate::Report& report) override {
    if (context_.config().network->broker.routes.empty()) return {};
    const std::vector<policy::Route> routes = network_.routes();
    TRY(rehearse(routes, report));
    gate::list_ways_out(routes, exposure(), report);

    // These carry real credentials to real servers, so they are sent only from a sandbox that holds.
    std::vector<gate::RoutePlan> expected = gate::plan_expected_requests(routes);
    if (expected.empty() || !report.ok()) return {};
    TRY(send(expected));
    gate::judge_route_checks(expected, report);
    return {};
  }

 private:
  Status rehearse(const std::vector<policy::Route>& routes, gate::Report& report) {
    std::vector<gate::RoutePlan> plans = gate::plan_route_checks(routes);
    Status sent;
    const std::vector<ledger::Event> events = TRY(network_.rehearse([&] { sent = send(plans); }));
    TRY(sent);

    std::size_t requests_at_sink = 0;
    for (const ledger::Event& event : events) {
      if (const auto sink = event.as<events::Sink>(); sink && sink->method) {
        ++requests_at_sink;
      } else if (sink) {
        note_raw_connection(sink->host, sink->port, {.sunk = true}, plans);
      } else if (const auto refused = event.as<events::Connection>();
                 refused && refused->decision == events::Decision::deny) {
        note_raw_connection(refused->host, refused->port, {.note = refused->reason}, plans);
      }
    }
    gate::judge_route_checks(plans, report);
    gate::judge_sink(plans, requests_at_sink, report);
    return {};
  }

  /// Raw TCP has no reply to tell what became of it, so the broker's event does.
  static void note_raw_connection(const std::string& host, int port, const gate::RouteReply& reply,
                                  std::vector<gate::RoutePlan>& plans) {
    for (gate::RoutePlan& plan : plans) {
      if (plan.route->scheme == policy::Scheme::tcp && plan.route->port == port && plan.host == host)
        plan.checks.front().reply = reply;
    }
  }

  /// Fills in the reply of each check.
  Status send(std::vector<gate::RoutePlan>& plans) {
    const std::vector<broker::Listener> listeners = network_.listeners();
    std::vector<gate::RouteOrder> orders;
    for (const gate::RoutePlan& plan : plans) {
      const policy::Route& route = *plan.route;
      auto listener =
          std::find_if(listeners.begin(), listeners.end(), [&](const broker::Listener& candidate) {
            return candidate.host == route.host && candidate.port == route.port &&
                   candidate.scheme == route.scheme;
          });
      if (listener == listeners.end()) return fail("the broker does not listen for {}", route.origin());
      gate::RouteOrder order{{listener->address, listener->port},
                             route.scheme == policy::Scheme::https ? plan.host : "",
                             {},
                             route_request_timeout};
      for (const gate::RouteCheck& check : plan.checks) order.requests.push_back(check.request);
      orders.push_back(std::move(order));
    }

    const auto replies = gate::send_route_orders(orders, [this](const gate::RouteOrder& order) {
      return context_.sandbox().connect({order.listener.host, order.listener.port, order.timeout});
    });
    for (std::size_t index = 0; index < plans.size(); ++index) {
      for (std::size_t at = 0; at < plans[index].checks.size(); ++at)
        plans[index].checks[at].reply = replies[index][at];
    }
    return {};
  }

  [[nodiscard]] gate::Exposure exposure() const {
    const config::Config& config = context_.config();
    gate::Exposure found;
    if (!config.sandbox->read.empty() || !config.sandbox->write.empty())
      found.private_data = "the mounted files";
    for (const config::ToolServer& server : config.tools->servers) {
      found.private_data = "the tool server " + server.name;
      if (server.trusted != std::vector<std::string>{"*"}) found.untrusted_content = found.private_data;
    }
    if (!context_.request().directory.empty()) {
      found.private_data = "the workspace";
      if (!config.workspace->trusted) found.untrusted_content = "the workspace's files";
    }
    return found;
  }

  Context& context_;
  NetworkPart& network_;
};

}  // namespace

std::unique_ptr<Part> make_route_gate_part(Context& context, NetworkPart& network) {
  return std::make_unique<RouteGatePart>(context, network);
}

}  // namespace cofferdam::run
