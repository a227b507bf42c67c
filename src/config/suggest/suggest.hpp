// Turns what a run was refused into the narrowest config that would allow it. The agent chose these requests,
// so a suggestion is for a person to review, and no wildcard of the agent's gets into one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "config/sections/config.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/store/ledger.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::config {

/// Something that was refused, however often.
struct Refusal {
  std::string what;  ///< Safe on a terminal, like `why_not`.
  std::int64_t count = 0;
  std::string why_not;  ///< Why nothing is suggested for it; empty if something is.
};

/// Not thread-safe.
class Suggestions {
 public:
  /// The agent decides how much is refused, so only this many different things are kept.
  static constexpr std::size_t max_refusals = 1000;

  /// `config` is the run's, and must outlive this. A suggestion takes over the credential of a route to the
  /// same place.
  explicit Suggestions(const Config& config) : config_(config) {}

  /// Takes a run's events in order. Those before the gate's verdict are its probes, and are passed over.
  void add(const ledger::Event& event);

  [[nodiscard]] const std::vector<Refusal>& refusals() const { return refusals_; }
  /// How many refusals did not fit, here or in the ledger.
  [[nodiscard]] std::int64_t left_out() const { return left_out_; }
  /// `[[route]]` tables. One for a host that had no route has an empty `allow`: its requests were never seen.
  [[nodiscard]] Json routes() const;
  /// Tool calls that no rule allowed, and no rule forbade.
  [[nodiscard]] const std::vector<policy::Call>& calls() const { return calls_; }

 private:
  struct Place {
    std::string scheme;
    std::string host;
    std::int64_t port;
  };

  void add_request(const events::Request& request, std::int64_t count);
  void add_connection(const events::Connection& connection, std::int64_t count);
  void add_name(const std::string& name, std::int64_t count);
  void add_call(const events::Call& call, std::int64_t count);
  /// Counts it. True if it is new and there is something to suggest.
  bool note(std::string_view what, std::int64_t count, std::string_view why_not);
  [[nodiscard]] std::string objection(const std::string& host) const;
  [[nodiscard]] bool is_routed(const std::string& host) const;
  Json& route_for(const Place& place);

  const Config& config_;
  bool started_ = false;
  std::vector<Refusal> refusals_;
  std::int64_t left_out_ = 0;
  std::vector<Json> routes_;
  std::vector<policy::Call> calls_;
};

/// The tables of `Suggestions::routes` as TOML.
std::string routes_as_toml(const Json& routes);

}  // namespace cofferdam::config
