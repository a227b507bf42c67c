// The results from which a plan's `later` conditions may be filled in. The model chooses the values, and this
// checks them without a model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "authority/planner/reply.hpp"
#include "policy/conditions/provenance.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {

/// Not thread-safe.
class Evidence {
 public:
  /// Keeps the result for each `later` of `plan` that names this call and has room. False if there is none.
  bool take(const policy::Policy& plan, const std::string& task, const policy::Call& call,
            const Json& result);

  /// `{IDENTITY: [values]}` for the values that may go in. `faults` gets a line for each of the others.
  [[nodiscard]] Json vouch(const policy::Policy& plan, const std::vector<Filling>& fill,
                           std::vector<std::string>& faults) const;

 private:
  std::map<std::string, policy::Provenance> results_;  ///< By the identity of a `later`.
};

/// `plan` with the values that `vouch` gave, as far as each `later` has room.
Result<policy::Policy> filled_in(const policy::Policy& plan, const Json& values);

}  // namespace cofferdam::authority
