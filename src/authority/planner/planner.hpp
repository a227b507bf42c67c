// A model that drafts policies. Nothing here takes effect: an Authority puts each draft through the prover.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "authority/planner/model.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {

/// Prompts depend on nothing but the arguments, so a recording replays. A reply that is not exactly what was
/// asked for is an error. Thread-safe.
class Planner {
 public:
  /// The model sees no more of a result than this.
  static constexpr std::size_t max_result = std::size_t{64} << 10;

  /// `task` must come from outside the sandbox. `tools` are as MCP lists them.
  Planner(std::shared_ptr<Model> model, std::string task, std::vector<Json> tools);

  /// From the task and the tools alone.
  [[nodiscard]] Result<policy::Policy> first_policy() const;
  /// Asks, without showing `result`, whether the policy must change; only then shows it and asks for a draft.
  /// Nothing if no change is needed.
  [[nodiscard]] Result<std::optional<policy::Policy>> after_call(const policy::Policy& current,
                                                                 const policy::Call& call,
                                                                 const Json& result) const;

 private:
  [[nodiscard]] Json input_for(std::string_view step) const;
  [[nodiscard]] Result<policy::Policy> draft(const Json& input) const;

  std::shared_ptr<Model> model_;
  std::string task_;
  std::vector<Json> tools_;
};

}  // namespace cofferdam::authority
