// Numbers conditions by their structure, so that one which appears in both policies is one variable.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "prover/outcome.hpp"

namespace cofferdam::prover {

struct Identity {
  std::uint32_t number = 0;
  std::int64_t places = 0;  ///< The most decimal places of any number in the condition.
};

class Identities {
 public:
  /// Keeps the condition alive.
  Identity of(const ConditionPtr& condition);

 private:
  std::unordered_map<ConditionPtr, Identity> by_address_;
  std::unordered_map<std::string, std::uint32_t> by_structure_;
};

}  // namespace cofferdam::prover
