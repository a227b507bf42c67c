// One rule, compiled.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/conditions/condition.hpp"
#include "policy/pattern/pattern.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {

inline constexpr std::int64_t max_use_limit = 1'000'000'000;

struct Rule {
  Effect effect = Effect::deny;
  bool is_fallback = false;  ///< An `ask` that applies only where no other rule does.
  std::string name;          ///< Its `id`, or its place in the list.
  std::string reason;        ///< Safe on a terminal.

  std::string tool_prefix;  ///< The tool's name up to the first star; all of it if `tool_pattern` is null.
  std::string tool_suffix;  ///< The same from the last star on.
  PatternPtr tool_pattern;
  ConditionPtr condition;
  std::optional<bool> when_tainted;  ///< If set, the rule applies only to runs in that state.

  std::optional<std::uint64_t> max_uses;
  std::string counter;  ///< The key of its count in `UseCounts`. Rules with one `id` share a count.

  Json written;

  /// `list` is "rules" or "organisation", and `index` the place there.
  static Result<Rule> read(const Json& written, std::string_view list, std::size_t index,
                           PatternCompiler& patterns);

  [[nodiscard]] bool names(std::string_view tool) const {
    return tool_pattern ? tool_pattern->matches(tool) : tool == tool_prefix;
  }
  /// False only if no tool is named by both.
  [[nodiscard]] bool may_share_a_tool(const Rule& other) const;
  /// Whatever its count.
  [[nodiscard]] bool matches(const Json& arguments, const Facts& facts) const {
    return when_tainted.value_or(facts.tainted) == facts.tainted &&
           holds(*condition, arguments, facts.provenance);
  }
  [[nodiscard]] bool is_used_up(const Facts& facts) const {
    return max_uses && (facts.uses != nullptr ? facts.uses->count(counter) : 0) >= *max_uses;
  }
  /// Equal for rules that differ at most in their `id`, `reason` and `max_uses`.
  [[nodiscard]] std::string meaning() const;
};

}  // namespace cofferdam::policy
