// The decision, restated as conditions on one value that holds a call and the state of its run:
// `{"tool": ..., "arguments": {...}, "tainted": ..., "used up N": ...}`.
#pragma once

#include <map>
#include <vector>

#include "policy/rules/layer.hpp"
#include "prover/outcome.hpp"

namespace cofferdam::prover {

using policy::Rule;
using Rules = std::vector<const Rule*>;

/// The rules of `layer` that may name a tool which `rule` names, in order.
Rules rules_near(const policy::Layer& layer, const Rule& rule);

/// The value has the shape above.
ConditionPtr is_situation();
/// The call and the taint match the rule, whatever its count.
ConditionPtr matches_rule(const Rule& rule);
ConditionPtr matches_any_rule(const Rules& rules);

/// Which rules have no uses left. One that is absent has some, unless its limit is 0.
using UsedUp = std::map<const Rule*, ConditionPtr>;
/// A condition that is free to be true or false, a different one for each `number`.
ConditionPtr free_flag(std::size_t number);

struct Grant {
  ConditionPtr allows;
  ConditionPtr lets_through;  ///< Allows or asks.
};

/// What a policy decides, given its rules that can matter.
Grant grant_of(const policy::Policy& policy, const Rules& task, const Rules& organisation,
               const UsedUp& used_up);

}  // namespace cofferdam::prover
