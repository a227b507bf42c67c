// Proves that one policy grants no more than another, or finds a call that shows it does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::prover {

/// Equal policies are a narrowing. Treat `unknown` as an expansion.
enum class Verdict : std::uint8_t { narrowing, expansion, unknown };
std::string_view name_of(Verdict verdict);

/// A call that the new policy treats more kindly than the old, and the state of the run in which it does.
/// It has been replayed through the evaluator.
struct Witness {
  struct Repeat {
    policy::Call call;
    std::uint64_t times = 0;
  };

  policy::Call call;
  policy::Effect before = policy::Effect::deny;
  policy::Effect after = policy::Effect::allow;
  bool tainted = true;
  std::vector<Json> from_task;     ///< Values that the task names.
  std::vector<Json> from_results;  ///< Values that a trusted result holds.
  std::vector<Repeat> earlier;     ///< Calls that come first and use up a limit.

  /// `{tool, arguments, old, new}`, and the state where it is not that of a fresh, tainted run.
  [[nodiscard]] Json to_json() const;
  /// One line that is safe on a terminal.
  [[nodiscard]] std::string describe() const;
};

struct Comparison {
  Verdict verdict = Verdict::unknown;
  std::optional<Witness> witness;  ///< For an expansion.
  std::string reason;              ///< Why the verdict is unknown.

  /// `{verdict, witness}`, and `reason` if there is one.
  [[nodiscard]] Json to_json() const;
};

struct Options {
  Millis timeout{10'000};
};

/// Thread-safe. Rules that did not change cost no solving.
Comparison compare(const policy::Policy& before, const policy::Policy& after, const Options& options = {});

/// False only if it is proven that every call of `tool` is denied, whatever the state of the run.
bool can_be_called(const policy::Policy& policy, std::string_view tool, const Options& options = {});

}  // namespace cofferdam::prover
