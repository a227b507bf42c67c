// What the use counts of two policies have to do with each other, when both are given the same calls: those
// that the new policy lets through.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "prover/search.hpp"
#include "prover/situation.hpp"

namespace cofferdam::prover {

class Limits {
 public:
  Limits(const policy::Policy& before, const policy::Policy& after, Search& search);

  /// No other old rule adds to the count of this limited old one.
  [[nodiscard]] bool counts_alone(const Rule& old_rule) const {
    return sharers_.at(old_rule.counter).size() == 1;
  }

  /// Gives each limited rule a flag in `used_up`, and returns what is proven about those flags.
  ConditionPtr relate(const Rules& old_rules, const Rules& new_rules, UsedUp& used_up);

  /// Situations that draw on the limits of `old_rules` and, as far as possible, not on that of `spared`.
  std::vector<Sample> ways_to_use_up(const Rules& old_rules, const Rule& spared);

 private:
  struct Charge {
    Rules grants;  ///< The new task rules that may let such a call through.
    ConditionPtr
        condition;  ///< The new policy may let the call through, and it adds to the old rule's count.
  };
  const Charge& charge_of(const Rule& old_rule);
  bool runs_out_first(const Rule& new_rule, const Rule& old_rule);
  bool never_runs_out(const Rule& old_rule);

  const policy::Policy& after_;
  Search& search_;
  std::map<std::string_view, Rules> sharers_;      ///< The limited old rules, by counter.
  std::map<std::string_view, Rules> new_sharers_;  ///< The same of the new rules.
  std::map<std::string_view, Charge> charges_;
};

}  // namespace cofferdam::prover
