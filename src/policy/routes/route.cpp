#include "policy/routes/route.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::policy {
namespace {

template <class T>
bool route_limit_holds(const std::optional<T>& before, const std::optional<T>& after) {
  return !before || (after && *after <= *before);
}

/// All of a route that is neither lowered to rules nor a limit.
Json route_settings(const Route& route) {
  return Json::array({route.name, route.origin(), route.secret, route.written["auth"],
                      route.client_credentials, route.private_addresses, route.trusted, route.model,
                      route.written["expect"], route.written["numbered"]});
}

bool route_is_kept(const Route& before, const Route& after) {
  const auto& old_rate = before.limits.rate;
  const auto& new_rate = after.limits.rate;
  return route_settings(before) == route_settings(after) &&
         route_limit_holds(before.limits.requests, after.limits.requests) &&
         route_limit_holds(before.limits.sent, after.limits.sent) &&
         (!old_rate ||
          (new_rate && new_rate->count <= old_rate->count && new_rate->period >= old_rate->period));
}

/// Git LFS asks for its downloads with a POST.
bool only_asks_for_downloads(const RequestRule& rule) {
  const Json& schema = rule.body["schema"];
  return rule.request.methods == std::vector<std::string>{"POST"} &&
         rule.request.path.ends_with("/info/lfs/objects/batch") && schema["type"] == "object" &&
         schema["required"] == Json::array({"operation"}) &&
         schema["properties"]["operation"]["enum"] == Json::array({"download"});
}

bool routes_overlap(const Route& left, const Route& right) {
  return left.port == right.port &&
         (host_matches(left.host, right.host) || host_matches(right.host, left.host));
}

/// Whether each `deny` and `forbid` of `old` still stands, as written, for its origin.
bool route_forbids_are_kept(const Route& old, const std::vector<Route>& after) {
  return std::ranges::all_of(old.rules, [&](const RequestRule& rule) {
    const auto is_same = [&](const RequestRule& now) {
      return now.forbids && now.request.text() == rule.request.text() && now.query == rule.query &&
             now.headers == rule.headers && now.body == rule.body;
    };
    return !rule.forbids || std::ranges::any_of(after, [&](const Route& kept) {
      return kept.origin() == old.origin() && std::ranges::any_of(kept.rules, is_same);
    });
  });
}

}  // namespace

std::string_view name_of(Scheme scheme) {
  return scheme == Scheme::https ? "https" : scheme == Scheme::http ? "http" : "tcp";
}

std::uint16_t usual_port(Scheme scheme) {
  return scheme == Scheme::https ? 443 : scheme == Scheme::http ? 80 : 0;
}

bool is_reading_method(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

bool is_method(std::string_view text) {
  return !text.empty() && text.size() <= 32 &&
         std::ranges::all_of(text, [](char c) { return (c >= 'A' && c <= 'Z') || c == '-'; });
}

Result<RequestPattern> RequestPattern::parse(std::string_view text) {
  const std::string_view whole = trim(text);
  const std::size_t space = whole.find(' ');
  if (space == std::string_view::npos) return bad_input("write a method and a path, as in \"GET /user\"");
  RequestPattern pattern;
  if (const std::string_view methods = whole.substr(0, space); methods != "*") {
    for (const std::string_view method : split(methods, '|')) {
      if (!is_method(method))
        return bad_input("write the method in capitals, as in \"GET /user\", or `*` for any");
      if (method == "CONNECT" || method == "TRACE") return bad_input("{} is never passed on", method);
      pattern.methods.emplace_back(method);
    }
  }
  RequestTarget target = TRY(RequestTarget::parse(trim(whole.substr(space))));
  if (target.text().contains("***")) return bad_input("`***` has no meaning; write `*` or `**`");
  pattern.path = std::move(target.path);
  if (!target.query.empty()) pattern.query = std::move(target.query);
  return pattern;
}

std::string RequestPattern::text() const {
  return fmt::format("{} {}{}", methods.empty() ? "*" : join(methods, "|"), path, query ? "?" + *query : "");
}

bool RequestPattern::writes() const {
  return methods.empty() || !std::ranges::all_of(methods, is_reading_method);
}

bool Route::writes() const {
  return scheme == Scheme::tcp || (graphql && !graphql->mutation.empty()) ||
         std::ranges::any_of(git, [](const GitGrant& grant) { return !grant.push.empty(); }) ||
         std::ranges::any_of(rules, [](const RequestRule& rule) {
           return !rule.forbids && rule.request.writes() && !only_asks_for_downloads(rule);
         });
}

std::string Route::origin() const {
  return fmt::format("{}://{}", name_of(scheme), format_authority(host, port, usual_port(scheme)));
}

Json routes_to_json(const std::vector<Route>& routes) {
  Json list = Json::array();
  for (const Route& route : routes) list.push(route.written);
  return list;
}

Status check_route_list(const std::vector<Route>& routes) {
  if (routes.size() > max_routes) return bad_input("there are more than {} routes", max_routes);
  for (auto later = routes.begin(); later != routes.end(); ++later) {
    for (auto earlier = routes.begin(); earlier != later; ++earlier) {
      if (earlier->scheme == later->scheme || !routes_overlap(*earlier, *later)) continue;
      return bad_value(later->written, "the routes {} and {} share a port; give it one scheme",
                       earlier->origin(), later->origin());
    }
  }
  return {};
}

bool keeps_settings(const std::vector<Route>& before, const std::vector<Route>& after) {
  auto next = before.begin();
  for (const Route& route : after) {
    next = std::find_if(next, before.end(), [&](const Route& old) { return route_is_kept(old, route); });
    if (next == before.end()) return false;
    ++next;
  }
  // Where routes overlap, a request that one no longer takes falls to another, with that one's settings.
  for (const Route& route : after) {
    for (const Route& old : before) {
      if (!routes_overlap(old, route)) continue;
      // A forbid also limits git and GraphQL calls, which the lowered rules do not show the prover.
      if ((!route.git.empty() || route.graphql) && !route_forbids_are_kept(old, after)) return false;
      if (route_is_kept(old, route)) continue;
      const auto copy = std::ranges::find(after, old.written, &Route::written);
      if (copy == after.end()) return false;
      // A route ahead of the copy takes its requests, unless it stood there before as it is now.
      const auto earlier = std::ranges::find(before, route.written, &Route::written);
      if (&route < &*copy && (earlier == before.end() || &*earlier > &old)) return false;
    }
  }
  return true;
}

}  // namespace cofferdam::policy
