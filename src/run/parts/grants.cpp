#include "run/parts/grants.hpp"

#include <algorithm>
#include "config/suggest/request_route.hpp"
#include "config/trust/grants.hpp"
#include "ledger/events/network.hpp"
#include "net/sockets.hpp"
#include "run/parts/route_update.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t most_ports_at_once = 64;

/// A `deny` of any route wins, so a yes to just what it names would be empty.
Status check_not_denied(const policy::Route& route, const policy::RouteTable& routes) {
  for (const policy::RequestRule& rule : route.rules) {
    const policy::RequestPattern& pattern = rule.request;
    if (rule.forbids || route.is_wildcard() || pattern.text().contains('*')) continue;
    const std::string target = pattern.path + (pattern.query ? "?" + *pattern.query : "");
    if (!routes.allows({route.scheme, route.host, route.port}, pattern.methods.front(), target))
      return refuse("the config forbids {} at {}, and no grant overrides that", pattern.text(),
                    route.origin());
  }
  return {};
}

}  // namespace

std::vector<std::string> describe_grant(const Json& routes) {
  return config::describe_changes(Json::object(), Json::object({{"route", routes}}));
}

Grants::Grants(Context& context, NetworkPart& network, AuthorityPart& authority)
    : context_(context),
      network_(network),
      authority_(authority),
      file_(context.config().path, context.config().written, context.host()) {}

bool Grants::can_save() const {
  return context_.request().is_users_own() && !context_.config().path.empty();
}

Status Grants::save(const verbs::Allow& order, config::ConfigFile::Step step) {
  if (!can_save())
    return refuse("this run has no config of yours to save it in; `cofferdam init` writes one");
  const std::lock_guard lock(saving_);
  return file_.amend({order.routes, order.ports}, step);
}

Status Grants::check(const verbs::Allow& order) {
  if (order.ports.size() > most_ports_at_once)
    return bad_input("give at most {} ports at once", most_ports_at_once);
  if (std::ranges::count(order.ports, 0) > 0) return bad_input("a port is from 1 to 65535");
  std::vector<policy::Route> routes = TRY(policy::parse_routes(order.routes));
  for (const policy::Route& route : routes) TRY(config::check_grantable(route, context_.config()));
  std::ranges::move(network_.routes(), std::back_inserter(routes));
  const policy::RouteTable together = TRY(policy::RouteTable::make(routes));
  for (std::size_t at = 0; at < order.routes.items().size(); ++at)
    TRY(check_not_denied(routes[at], together));
  for (const policy::Route& route : routes) {
    if (!net::is_loopback_host(route.host)) continue;
    if (network_.is_published(route.port) || std::ranges::count(order.ports, route.port) > 0)
      return bad_input("port {} cannot be both published and routed to the host", route.port);
  }
  const Status savable = order.save ? save(order, config::ConfigFile::Step::check) : Status();
  return savable ? savable : Failure(savable.error().within("nothing was allowed, since it cannot be saved"));
}

Result<verbs::Allowed> Grants::give(const verbs::Allow& order) {
  verbs::Allowed allowed;
  TRY(authority_.routes().add(TRY(policy::parse_routes(order.routes)), order.by));
  for (const std::uint16_t port : order.ports)
    allowed.host_ports.push_back(TRY(network_.publish(port, order.by)));
  if (!order.save) return allowed;
  if (const Status saved = save(order, config::ConfigFile::Step::write); !saved)
    return Failure(saved.error().within("it is allowed for this run, but saving it failed"));
  allowed.saved = context_.config().path;
  TRY(context_.record(events::ConfigSaved{allowed.saved, order.by, order.routes, order.ports}));
  return allowed;
}

}  // namespace cofferdam::run
