#include "broker/recheck.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "policy/route_names.hpp"

namespace cofferdam::broker {
namespace {

constexpr auto reported_kinds = std::to_array<std::string_view>(
    {"request", "response", "dns", "connection", "taint", "sink", "route.uninspected", "secret.used",
     "secret.sent", "secret.seen", "secret.scrubbed"});

}  // namespace

Recheck::Recheck(const Options& options) {
  add_routes(options.routes);
  for (const Redirection& redirection : options.connect_to) hops_.insert(redirection.to.host);
  if (options.proxy) hops_.insert(options.proxy->address.host);
}

void Recheck::add_routes(const std::vector<policy::Route>& routes) {
  for (const policy::Route& route : routes) granted_.insert({route.host, route.port, route.secret});
}

Result<std::vector<ledger::Event>> Recheck::events(Json batch) const {
  std::vector<ledger::Event> events;
  for (Json& item : batch.items()) {
    const std::string& kind = item["kind"].text();
    const Json& fields = item["fields"];
    const bool is_well_formed =
        fields.is_object() && std::ranges::none_of(fields.members(), [](const Json::Member& field) {
          return field.first == "seq" || field.first == "time" || field.first == "run" ||
                 field.first == "kind";
        });
    if (std::ranges::count(reported_kinds, kind) == 0 || !is_well_formed) {
      return fail("it reported an event that is not its to report: {}", printable(kind, 80));
    }
    const auto covers = [&](const Granted& route) {
      return route.port == fields["port"].to_int() && route.secret == fields["secret"].text() &&
             policy::host_matches(route.host, fields["host"].text());
    };
    if (kind != "dns" && fields["decision"].text() == "allow" && std::ranges::none_of(granted_, covers)) {
      return fail("it allowed traffic to {} that no route covers", printable(fields["host"].text(), 300));
    }
    events.push_back({.kind = kind, .fields = std::move(*item.find("fields"))});
  }
  return events;
}

Status Recheck::lookup(const std::string& host) const {
  const auto parsed = policy::Host::parse(host);
  const auto is_routed = [&](const Granted& route) { return policy::host_matches(route.host, host); };
  if (parsed && parsed->text() == host && (hops_.contains(host) || std::ranges::any_of(granted_, is_routed)))
    return {};
  return fail("it asked for the address of {}, which no route names", printable(host, 300));
}

}  // namespace cofferdam::broker
