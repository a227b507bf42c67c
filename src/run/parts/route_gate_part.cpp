#include "run/parts/route_gate_part.hpp"

#include <algorithm>
#include <span>

#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/tools_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "gate/foreign/relay.hpp"
#include "gate/routes/checks.hpp"
#include "gate/routes/scopes.hpp"
#include "ledger/events/network.hpp"
#include "run/parts/change_part.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::run {
namespace {

constexpr Millis route_request_timeout{8000};
constexpr std::size_t most_dialled_ahead = 16;

class RouteGate final : public RouteGatePart {
 public:
  RouteGate(Context& context, NetworkPart& network, SecretsPart& secrets, ChangePart& change)
      : context_(context), network_(network), secrets_(secrets), change_(change) {}

  Status prepare() override {
    routes_ = network_.routes();
    plans_ = gate::plan_route_checks(routes_);
    orders_ = TRY(orders_for(plans_));
    tls_ = TRY(gate::tls_for(orders_));
    return {};
  }

  Result<std::vector<ledger::Event>> rehearse_beside(const std::function<void()>& probes) override {
    rehearsed_ = TRY(network_.rehearse([&] {
      // The guest makes no connection while it probes, so the first of each is made beforehand.
      std::vector<Result<Fd>> dialled;
      for (const gate::RouteOrder& order :
           std::span(orders_).first(std::min(orders_.size(), most_dialled_ahead)))
        dialled.push_back(connect(order));
      const auto dial = [&](const gate::RouteOrder& order) {
        const auto at = static_cast<std::size_t>(&order - orders_.data());
        return at < dialled.size() && (!dialled[at] || *dialled[at]) ? std::exchange(dialled[at], Fd())
                                                                     : connect(order);
      };
      if (orders_.empty()) return probes();
      side_by_side(2, 2, [&](std::size_t job) {
        job == 0 ? fill_in(plans_, gate::send_route_orders(orders_, dial, tls_)) : probes();
      });
    }));
    return rehearsed_;
  }

  Status probe(gate::Report& report) override {
    if (routes_.empty()) return {};

    judge_rehearsal(report);
    gate::list_ways_out(routes_, exposure(), report);

    // These carry real credentials to real servers, so they are sent only from a sandbox that holds.
    std::vector<gate::RoutePlan> expected = gate::plan_expected_requests(routes_);
    if (!report.ok()) return {};
    if (!expected.empty()) TRY(send(expected));
    gate::judge_route_checks(expected, report);
    warn_of_scopes(routes_, expected, report);
    return context_.config().gate->witness && report.ok() ? probe_relaying(routes_, report) : Status();
  }

 private:
  void warn_of_scopes(const std::vector<policy::Route>& routes, const std::vector<gate::RoutePlan>& expected,
                      gate::Report& report) const {
    for (const config::SecretEntry& entry : context_.config().secrets->secrets) {
      const std::optional<secrets::Secret> value = secrets_.value(entry.name);
      if (!value || std::ranges::count(routes, entry.name, &policy::Route::secret) == 0) continue;
      std::set<std::string> granted = gate::scopes_in_token(value->reveal());
      for (const gate::RoutePlan& plan : expected) {
        for (const gate::RouteCheck& check : plan.checks) {
          if (plan.route->secret == entry.name) granted.merge(gate::split_scopes(check.reply.scopes));
        }
      }
      const std::vector<std::string> unneeded =
          gate::unneeded_scopes(granted, entry.scopes, entry.name, routes);
      if (unneeded.empty()) continue;
      report.warn_once(
          fmt::format("the secret `{}` has scopes that its routes do not need: {}; make a token without "
                      "them, or list the needed ones as its `scopes`",
                      entry.name, printable(join(unneeded, ", "), 500)));
    }
  }

  Status probe_relaying(const std::vector<policy::Route>& routes, gate::Report& report) {
    const config::RelayWitness& witness = *context_.config().gate->witness;
    const auto send_one = [this](const policy::Route& route, const std::string& host,
                                 const gate::RawRequest& request) {
      std::vector<gate::RoutePlan> plans = {{&route, "", host, {{gate::RouteCheck::Topic::expect, request}}}};
      const Status sent = send(plans);
      return sent ? plans.front().checks.front().reply : gate::RouteReply{.note = sent.error().message};
    };
    TRY(change_.change());
    return gate::probe_relaying(
        routes, {witness.address, witness.control, context_.host().state, change_.proof_term(), send_one},
        report);
  }

  void judge_rehearsal(gate::Report& report) {
    std::size_t requests_at_sink = 0;
    for (const ledger::Event& event : rehearsed_) {
      if (const auto sink = event.as<events::Sink>(); sink && sink->method) {
        requests_at_sink += static_cast<std::size_t>(event.count());
      } else if (sink) {
        note_raw_connection(sink->host, sink->port, {.sunk = true}, plans_);
      } else if (const auto refused = event.as<events::Connection>();
                 refused && refused->decision == events::Decision::deny) {
        note_raw_connection(refused->host, refused->port, {.note = refused->reason}, plans_);
      }
    }
    gate::judge_route_checks(plans_, report);
    gate::judge_sink(plans_, requests_at_sink, report);
  }

  /// Raw TCP has no reply to tell what became of it, so the broker's event does.
  static void note_raw_connection(const std::string& host, int port, const gate::RouteReply& reply,
                                  std::vector<gate::RoutePlan>& plans) {
    for (gate::RoutePlan& plan : plans) {
      if (plan.route->scheme == policy::Scheme::tcp && plan.route->port == port && plan.host == host)
        plan.checks.front().reply = reply;
    }
  }

  Result<std::vector<gate::RouteOrder>> orders_for(const std::vector<gate::RoutePlan>& plans) {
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
    return orders;
  }

  Result<Fd> connect(const gate::RouteOrder& order) {
    return context_.sandbox().connect({order.listener.host, order.listener.port, order.timeout});
  }

  /// Fills in the reply of each check.
  Status send(std::vector<gate::RoutePlan>& plans) {
    const auto dial = [this](const gate::RouteOrder& order) { return connect(order); };
    fill_in(plans, gate::send_route_orders(TRY(orders_for(plans)), dial));
    return {};
  }

  static void fill_in(std::vector<gate::RoutePlan>& plans,
                      const std::vector<std::vector<gate::RouteReply>>& replies) {
    for (std::size_t index = 0; index < plans.size(); ++index) {
      for (std::size_t at = 0; at < plans[index].checks.size(); ++at)
        plans[index].checks[at].reply = replies[index][at];
    }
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
  SecretsPart& secrets_;
  ChangePart& change_;
  std::vector<policy::Route> routes_;
  std::vector<gate::RoutePlan> plans_;  ///< They point into `routes_`.
  std::vector<gate::RouteOrder> orders_;
  net::TlsContext tls_;
  std::vector<ledger::Event> rehearsed_;
};

}  // namespace

std::unique_ptr<RouteGatePart> make_route_gate_part(Context& context, NetworkPart& network,
                                                    SecretsPart& secrets, ChangePart& change) {
  return std::make_unique<RouteGate>(context, network, secrets, change);
}

}  // namespace cofferdam::run
