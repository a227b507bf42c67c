// What each of the prover's searches takes and gives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "base/json/json.hpp"
#include "policy/conditions/condition.hpp"

namespace cofferdam::prover {

using policy::Condition;
using policy::ConditionPtr;

/// A leaf condition that a value of the type it is about must pass, or must fail.
struct Literal {
  ConditionPtr condition;
  bool holds = true;
};

/// A value, and where its parts must have come from.
struct Sample {
  Json value;
  std::vector<Json> from_task;
  std::vector<Json> from_results;

  void add_sources_of(const Sample& part) {
    from_task.insert(from_task.end(), part.from_task.begin(), part.from_task.end());
    from_results.insert(from_results.end(), part.from_results.begin(), part.from_results.end());
  }
};

struct Outcome {
  /// `none` is a proof. Running out of time or room is `unknown`.
  enum class Kind : std::uint8_t { found, none, unknown };

  Kind kind = Kind::unknown;
  Sample sample;

  static Outcome of(Json value) { return {Kind::found, {std::move(value)}}; }
  static Outcome none() { return {Kind::none}; }
  static Outcome unknown() { return {Kind::unknown}; }
  [[nodiscard]] bool is_found() const { return kind == Kind::found; }
  [[nodiscard]] bool is_none() const { return kind == Kind::none; }
};

/// The sizes that some literals leave open.
struct SizeRange {
  std::uint64_t least = 0;
  std::uint64_t most = std::numeric_limits<std::uint64_t>::max();

  /// False if the literal is not about size. A minimum is never 0, since that is folded away.
  bool narrow(const Literal& literal) {
    const bool is_minimum = literal.condition->kind == Condition::Kind::min_size;
    if (!is_minimum && literal.condition->kind != Condition::Kind::max_size) return false;
    const std::uint64_t count = literal.condition->count;
    if (is_minimum == literal.holds) {
      least = std::max(least, is_minimum ? count : count + 1);
    } else {
      most = std::min(most, is_minimum ? count - 1 : count);
    }
    return true;
  }
};

}  // namespace cofferdam::prover
