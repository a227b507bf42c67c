// Tools named by globs, which mean here exactly what they mean in a rule.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {

/// One unconditional rule for each glob. `effect` is "allow" or "forbid".
Result<policy::Policy> rules_for_tools(const std::vector<std::string>& globs, std::string_view effect);

/// Immutable and cheap to copy.
class ToolSet {
 public:
  ToolSet() = default;
  static Result<ToolSet> of(const std::vector<std::string>& globs);
  [[nodiscard]] bool contains(std::string_view tool) const;

 private:
  policy::Policy members_;
  bool empty_ = true;
};

}  // namespace cofferdam::authority
