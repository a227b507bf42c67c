#include "config/suggest/suggest.hpp"

#include <algorithm>
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "config/toml_text.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/run.hpp"
#include "net/sockets.hpp"

namespace cofferdam::config {

void Suggestions::add(const ledger::Event& event) {
  started_ |= event.is<events::Gate>();
  if (const auto changed = event.as<events::Routes>()) {
    auto table = policy::RouteTable::make(
        policy::parse_routes(changed->routes).value_or(std::vector<policy::Route>()));
    if (table) changed_routes_ = *std::move(table);
  }
  // The look-up before a held request is no refusal of its own.
  if (const auto asked = event.as<events::ApprovalAsked>(); asked && asked->question["url"].is_string()) {
    const auto url = net::Url::parse(asked->question["url"].text());
    if (url && seen_hosts_.size() < max_refusals) seen_hosts_.insert(url->server.host);
  }
  // The gate's own probes are no refusals. It makes no calls, and a hook or a gateway has no gate.
  if ((!started_ && !event.is<events::Call>()) || event.decision() != events::Decision::deny) return;
  if (event.is_folded() && !event.is<events::MessageRefused>()) left_out_ += event.count();
  // A client that is told this goes on without the upgrade.
  if (const auto request = event.as<events::Request>(); request && request->code != "websocket_off")
    note(refusal_of(*request, config_, guess_), event.count());
  if (const auto connection = event.as<events::Connection>())
    note(refusal_of(*connection, config_), event.count());
  if (const auto dns = event.as<events::Dns>()) {
    const auto is_routed = [&](const policy::Route& route) {
      return policy::host_matches(route.host, dns->name);
    };
    if (std::ranges::none_of(config_.network->broker.routes, is_routed))
      note(refusal_of(*dns, config_), event.count());
  }
  if (const auto call = event.as<events::Call>()) {
    const std::string what = fmt::format("the call {} {}", call->tool, call->arguments.dump());
    Refusal refusal{.what = printable(what, max_call_text)};
    if (what.size() > max_call_text) refusal.why_not = "it is too long to be a rule";
    if (what.contains("[secret ")) refusal.why_not = "it carried a secret";
    if (!call->rule.empty())
      refusal.why_not = printable(fmt::format("the rule {} decided it", call->rule), 300);
    const bool is_learnt = refusal.why_not.empty();
    if (note(std::move(refusal), event.count()) && is_learnt) calls_.push_back({call->tool, call->arguments});
  }
}

bool Suggestions::note(Refusal refusal, std::int64_t count) {
  auto known = std::ranges::find_if(refusals_, [&](const Refusal& other) {
    return other.what == refusal.what && other.route.is_null() == refusal.route.is_null();
  });
  const bool is_new = known == refusals_.end();
  if (is_new && refusals_.size() == max_refusals) {
    left_out_ += count;
    return false;
  }
  if (is_new && !refusal.is_look_up) seen_hosts_.insert(refusal.destination.host);
  if (is_new) known = refusals_.insert(known, std::move(refusal));
  known->count += count;
  known->latest = ++noted_;
  return is_new;
}

std::vector<Refusal> Suggestions::refusals() const {
  std::vector<Refusal> listed;
  for (const Refusal& refusal : refusals_) {
    if (!refusal.is_look_up || !seen_hosts_.contains(refusal.destination.host)) listed.push_back(refusal);
  }
  return listed;
}

bool Suggestions::is_granted(const Refusal& refusal) const {
  return changed_routes_ && refusal.is_allowed_by(*changed_routes_);
}

Json Suggestions::routes() const {
  Json list = Json::array();
  for (const Refusal& refusal : refusals()) {
    if (!refusal.route.is_null()) merge_route(list, refusal.route);
  }
  return list;
}

std::string routes_as_toml(const Json& routes) {
  std::vector<std::string> tables;
  for (const Json& route : routes.items()) {
    std::string text = toml_table("[[route]]", route);
    if (route["allow"] == Json::array({all_reading}))
      text +=
          "# Only the host was seen, so this allows all reading. A run at a terminal names each request.\n";
    if (route["scheme"] == "tcp") text += "# Raw TCP is not inspected: anything can leave through it.\n";
    tables.push_back(std::move(text));
  }
  return join(tables, "\n");
}

}  // namespace cofferdam::config
