// A list of routes, compiled. It answers which route takes a call, by `decide` on each route's lowered rules.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <memory>
#include <optional>
#include "policy/routes/names.hpp"
#include "policy/routes/route.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {

struct Destination {
  Scheme scheme = Scheme::https;
  std::string host;  ///< Canonical.
  std::uint16_t port = 443;

  /// As a Host header has it.
  [[nodiscard]] std::string authority() const { return format_authority(host, port, usual_port(scheme)); }
  bool operator==(const Destination&) const = default;
};

struct RouteDecision {
  const Route* route = nullptr;  ///< The first that allows the call; null for a denial.
  std::string rule;              ///< Empty if none matched.
  std::string reason;            ///< Only if a rule forbids the call.
};

/// The parts of a request, beyond its method and target, that some rule looks at.
struct Inspection {
  bool params = false;
  bool headers = false;
  bool body = false;
};

/// The arguments of `route_call::request` that every request has.
Json request_arguments(std::string_view method, const RequestTarget& target, bool websocket);

/// Immutable, and safe to share between threads.
class RouteTable {
 public:
  /// With `approved`, a call is allowed only if those routes allow it too, and with the same secret.
  static Result<RouteTable> make(std::vector<Route> routes,
                                 const std::optional<std::vector<Route>>& approved = std::nullopt);

  [[nodiscard]] const std::vector<Route>& routes() const { return routes_; }
  [[nodiscard]] std::vector<const Route*> serving(const Destination& destination) const;

  /// Finds one route that allows all of `calls`, each of which holds the arguments of `tool`. The destination
  /// and the route's secret are added to them. A rule of any route that forbids one of them wins.
  [[nodiscard]] RouteDecision decide(const Destination& destination, std::string_view tool,
                                     std::vector<Json> calls, bool tainted) const;
  /// What must be added to `arguments`, from `request_arguments`, before the request can be decided.
  [[nodiscard]] Inspection inspection(const Destination& destination, const Json& arguments) const;
  /// Whether some request with this method and target might be allowed, as a plain request in an untainted
  /// run.
  [[nodiscard]] bool allows(const Destination& destination, std::string_view method,
                            std::string_view target) const;

 private:
  struct Compiled {
    Policy rules;
    /// Allows the tools "params", "headers" and "body" for the requests whose rules look at those.
    Policy inspected;
    bool inspects = false;
  };

  /// With `secret`, only a route that sends it can allow.
  RouteDecision decide_here(const Destination& destination, std::string_view tool, std::vector<Json>& calls,
                            bool tainted, const std::string* secret) const;

  std::vector<Route> routes_;
  std::vector<Compiled> compiled_;
  std::shared_ptr<const RouteTable> approved_;
};

}  // namespace cofferdam::policy
