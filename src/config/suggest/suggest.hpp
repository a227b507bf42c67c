// Turns what a run was refused into the narrowest config that would allow it. The agent chose these requests,
// so a suggestion is for a person to review, and no wildcard of the agent's gets into one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <optional>
#include <set>
#include "base/json/json.hpp"
#include "config/sections/config.hpp"
#include "config/suggest/request_route.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/store/ledger.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::config {

/// Not thread-safe.
class Suggestions {
 public:
  /// The agent decides how much is refused, so only this many different things are kept.
  static constexpr std::size_t max_refusals = 1000;
  static constexpr std::size_t max_call_text = 2000;

  /// `config` is the run's, and must outlive this. A suggestion takes over the credential of a route to the
  /// same place.
  explicit Suggestions(const Config& config, BranchGuess guess = {})
      : config_(config), guess_(std::move(guess)) {}

  /// Takes a run's events in order. Those before the gate's verdict are its probes, and are passed over.
  void add(const ledger::Event& event);

  /// In the order in which they first came. A look-up is left out once more was seen of its host.
  [[nodiscard]] std::vector<Refusal> refusals() const;
  /// How many refusals did not fit, here or in the ledger.
  [[nodiscard]] std::int64_t left_out() const { return left_out_; }
  /// `[[route]]` tables for what the run was refused.
  [[nodiscard]] Json routes() const;
  /// Whether a route that the run has now allows it.
  [[nodiscard]] bool is_granted(const Refusal& refusal) const;
  /// Tool calls that no rule allowed, and no rule forbade.
  [[nodiscard]] const std::vector<policy::Call>& calls() const { return calls_; }

 private:
  /// Counts it. True if it is new.
  bool note(Refusal refusal, std::int64_t count);

  const Config& config_;
  BranchGuess guess_;
  bool started_ = false;
  std::vector<Refusal> refusals_;
  std::uint64_t noted_ = 0;
  std::int64_t left_out_ = 0;
  std::set<std::string> seen_hosts_;  ///< Of refusals that are no look-ups.
  std::optional<policy::RouteTable> changed_routes_;
  std::vector<policy::Call> calls_;
};

/// The tables of `Suggestions::routes` as TOML.
std::string routes_as_toml(const Json& routes);

}  // namespace cofferdam::config
