// The narrowest route for one thing that was refused, or that a person names. Pure.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "base/json/json.hpp"
#include "config/sections/config.hpp"
#include "ledger/events/network.hpp"
#include "policy/routes/table.hpp"

namespace cofferdam::config {

/// A call as a route judges it, or several that one route must allow together.
struct RouteCalls {
  std::string tool;
  std::vector<Json> arguments;
};

/// Something that was refused, however often.
struct Refusal {
  std::string what;  ///< Safe on a terminal, like `why_not`.
  std::int64_t count = 0;
  std::string why_not;  ///< Why nothing is suggested for it; empty if something is.
  Json route;           ///< The `[[route]]` table that would allow it, or null.
  policy::Destination destination;
  bool is_look_up = false;        ///< Only the name was seen.
  std::vector<RouteCalls> needs;  ///< Any one of these would do. Empty if no request was seen.
  std::uint64_t latest = 0;       ///< Grows with each refusal of a run.

  [[nodiscard]] bool is_allowed_by(const policy::RouteTable& routes) const;
};

/// What is offered for a host of which only the name was seen.
inline constexpr const char* all_reading = "GET|HEAD /**?*";

/// A push is refused before it names its branch, which is most likely the one that is checked out. Empty if
/// that is not known.
using BranchGuess = std::function<std::string()>;

/// `config` is the run's. A route takes over the credential of one that it has to the same place.
Refusal refusal_of(const events::Request& request, const Config& config, const BranchGuess& guess = {});
Refusal refusal_of(const events::Connection& connection, const Config& config);
Refusal refusal_of(const events::Dns& look_up, const Config& config);

/// From "GET https://docs.corp.test/guide/**", where the methods and the scheme may be left out, or from
/// "tcp://db.corp.test:5432". These are a person's words, so wildcards count.
Result<Json> route_for_words(std::string_view words, const Config& config);
/// Refuses a route to a canary, a metadata service or a class of address that no route may reach.
Status check_grantable(const policy::Route& route, const Config& config);

/// Adds what `route` grants to a table of `routes` for the same place, or as a new one.
void merge_route(Json& routes, const Json& route);

}  // namespace cofferdam::config
