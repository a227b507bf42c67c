#include "policy/routes/table.hpp"

namespace cofferdam::policy {
namespace {

bool route_serves(const Route& route, const Destination& destination) {
  return route.port == destination.port && route.scheme == destination.scheme &&
         host_matches(route.host, destination.host);
}

/// For each condition of a lowered rule, a rule that takes the requests on which that condition decides.
std::vector<Json> route_inspection_rules(const Json& lowered) {
  std::vector<Json> rules;
  for (const Json& rule : lowered["rules"].items()) {
    for (const std::string_view part : {"params", "headers", "body"}) {
      if (rule["args"].find(part) == nullptr) continue;
      Json args = Json::object();
      for (const std::string_view key : {"method", "path", "query"}) {
        if (const Json* condition = rule["args"].find(key)) args.set(key, *condition);
      }
      rules.push_back(
          Json::object({{"effect", "allow"}, {"tool", part}, {"args", args}, {"other_args", true}}));
    }
  }
  return rules;
}

}  // namespace

Json request_arguments(std::string_view method, const RequestTarget& target, bool websocket) {
  Json arguments = Json::object();
  auto& members = arguments.members();
  members.reserve(9);
  members.emplace_back("method", method);
  members.emplace_back("path", target.path);
  members.emplace_back("query", target.query);
  members.emplace_back("websocket", websocket);
  members.emplace_back("encoded_slash", target.has_encoded_slash);
  return arguments;
}

Result<RouteTable> RouteTable::make(std::vector<Route> routes,
                                    const std::optional<std::vector<Route>>& approved) {
  RouteTable table;
  if (approved) table.approved_ = std::make_shared<const RouteTable>(TRY(make(*approved)));
  for (const Route& route : routes) {
    const Json lowered = lower_routes({route});
    const std::vector<Json> inspected = route_inspection_rules(lowered);
    table.compiled_.push_back(
        {TRY(Policy::parse(lowered)), TRY(Policy::from_rules(inspected)), !inspected.empty()});
  }
  table.routes_ = std::move(routes);
  return table;
}

std::vector<const Route*> RouteTable::serving(const Destination& destination) const {
  std::vector<const Route*> found;
  for (const Route& route : routes_) {
    if (route_serves(route, destination)) found.push_back(&route);
  }
  return found;
}

RouteDecision RouteTable::decide(const Destination& destination, std::string_view tool,
                                 std::vector<Json> calls, bool tainted) const {
  for (Json& call : calls) {
    call.set("scheme", name_of(destination.scheme))
        .set("host", destination.host)
        .set("port", destination.port);
  }
  RouteDecision decision = decide_here(destination, tool, calls, tainted, nullptr);
  if (!approved_ || decision.route == nullptr) return decision;
  RouteDecision second = approved_->decide_here(destination, tool, calls, tainted, &decision.route->secret);
  if (second.route != nullptr) return decision;
  if (second.reason.empty())
    second.reason = "the last approved routes do not allow this; approve the present ones";
  return second;
}

RouteDecision RouteTable::decide_here(const Destination& destination, std::string_view tool,
                                      std::vector<Json>& calls, bool tainted,
                                      const std::string* secret) const {
  RouteDecision first;
  RouteDecision reserved;  // Yields to a written forbid in a later route, which git and GraphQL must see.
  for (std::size_t index = 0; index < routes_.size(); ++index) {
    if (!route_serves(routes_[index], destination)) continue;
    bool allows_all = !calls.empty() && (secret == nullptr || *secret == routes_[index].secret);
    Decision decision;
    for (Json& call : calls) {
      call.set("secret", routes_[index].secret);
      decision = policy::decide(compiled_[index].rules, tool, call, {.tainted = tainted});
      if (decision.rule.starts_with(forbid_id_prefix)) {
        const std::string_view id = std::string_view(decision.rule).substr(forbid_id_prefix.size());
        if (id != "git" && id != "graphql") return {nullptr, decision.rule, decision.reason};
        if (reserved.rule.empty()) reserved = {nullptr, decision.rule, decision.reason};
      }
      allows_all = allows_all && decision.effect == Effect::allow;
    }
    if (allows_all && first.route == nullptr) first = {&routes_[index], std::move(decision.rule), {}};
  }
  if (!reserved.rule.empty()) return reserved;
  return first;
}

Inspection RouteTable::inspection(const Destination& destination, const Json& arguments) const {
  Inspection needed = approved_ ? approved_->inspection(destination, arguments) : Inspection();
  for (std::size_t index = 0; index < routes_.size(); ++index) {
    const Compiled& compiled = compiled_[index];
    if (!compiled.inspects || !route_serves(routes_[index], destination)) continue;
    const auto looks_at = [&](std::string_view part) {
      return compiled.inspected.may_call(part) &&
             policy::decide(compiled.inspected, part, arguments).effect == Effect::allow;
    };
    needed = {needed.params || looks_at("params"), needed.headers || looks_at("headers"),
              needed.body || looks_at("body")};
  }
  return needed;
}

bool RouteTable::allows(const Destination& destination, std::string_view method,
                        std::string_view target) const {
  const auto parsed = RequestTarget::parse(target);
  if (!parsed || !is_method(method) || method == "CONNECT" || method == "TRACE") return false;
  const Json arguments = request_arguments(method, *parsed, false);
  const Inspection needed = inspection(destination, arguments);
  return needed.params || needed.headers || needed.body ||
         decide(destination, route_call::request, {arguments}, false).route != nullptr;
}

}  // namespace cofferdam::policy
