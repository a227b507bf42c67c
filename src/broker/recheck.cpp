#include "broker/recheck.hpp"

#include <algorithm>
#include <array>

#include "base/text/text.hpp"
#include "broker/terms/peers.hpp"
#include "ledger/events/activity.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::array reported_kinds = {
    events::Request::kind,          events::Response::kind,       events::Dns::kind,
    events::Connection::kind,       events::Taint::kind,          events::Sink::kind,
    events::RouteUninspected::kind, events::SecretUsed::kind,     events::SecretSent::kind,
    events::SecretSeen::kind,       events::SecretScrubbed::kind, events::ModelUsage::kind};

/// The ledger's own keys would pass for its word.
bool is_reportable(const events::Entry& entry) {
  const auto is_the_ledgers = [](const Json::Member& field) {
    return field.first == "seq" || field.first == "time" || field.first == "run" || field.first == "kind";
  };
  return std::ranges::count(reported_kinds, entry.kind()) > 0 && entry.fault().empty() &&
         !entry.is_folded() && std::ranges::none_of(entry.fields().members(), is_the_ledgers);
}

}  // namespace

Recheck::Recheck(const Options& options) {
  add_routes(options.routes);
  for (const Redirection& redirection : options.connect_to) hops_.insert(redirection.to.host);
  if (options.proxy) hops_.insert(options.proxy->address.host);
}

void Recheck::add_routes(const std::vector<policy::Route>& routes) {
  for (const policy::Route& route : routes) granted_.insert({route.host, route.port, route.secret});
}

Result<std::vector<ledger::Event>> Recheck::events(protocol::Batch batch) const {
  std::vector<ledger::Event> checked;
  for (protocol::ReportedEvent& item : batch.events) {
    auto entry = events::Entry::read(std::move(item.kind), std::move(item.content));
    if (!is_reportable(entry))
      return fail("it reported an event that is not its to report: {}", printable(entry.kind(), 80));
    const events::Gist gist = entry.gist();
    const auto covers = [&](const Granted& route) {
      return route.port == gist.subject.port && route.secret == gist.sort.secret &&
             policy::host_matches(route.host, gist.subject.host);
    };
    const auto connection = has_peers_ ? entry.as<events::Connection>() : std::nullopt;
    const bool is_to_peer = connection && connection->address.starts_with(peers::address_prefix);
    if (!entry.is<events::Dns>() && !is_to_peer && gist.sort.decision == events::Decision::allow &&
        std::ranges::none_of(granted_, covers)) {
      return fail("it allowed traffic to {} that no route covers", printable(gist.subject.host, 300));
    }
    checked.emplace_back("", std::move(entry));
  }
  return checked;
}

Status Recheck::lookup(const std::string& host) const {
  const auto parsed = policy::Host::parse(host);
  const auto is_routed = [&](const Granted& route) { return policy::host_matches(route.host, host); };
  if (parsed && parsed->text() == host && (hops_.contains(host) || std::ranges::any_of(granted_, is_routed)))
    return {};
  return fail("it asked for the address of {}, which no route names", printable(host, 300));
}

}  // namespace cofferdam::broker
