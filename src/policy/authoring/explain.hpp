// A policy, and a decision, in plain words.
#pragma once

#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {

/// Its texts are safe on a terminal.
struct RuleAccount {
  std::string rule;
  std::string description;
  std::string outcome;  ///< "matches", or why it does not. Empty if no call was given.

  [[nodiscard]] Json to_json() const;
};

/// Every rule: the organisation's first, and then those that win first.
std::vector<RuleAccount> explain(const Policy& policy);
/// The rules for the call's tool, in that order, each with what it makes of the call.
std::vector<RuleAccount> explain(const Policy& policy, const Call& call, const Facts& facts);

}  // namespace cofferdam::policy
