// A model that drafts policies. Nothing here takes effect: an Authority puts each draft through the prover.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "authority/planner/evidence.hpp"
#include "authority/planner/model.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {

/// Prompts depend on nothing but what it has been told, so a recording replays. A reply that is not what was
/// asked for is an error. Only `note_call` is thread-safe.
class Planner {
 public:
  /// The model sees no more of a result than this.
  static constexpr std::size_t max_result = std::size_t{64} << 10;
  /// Of its own note, and of the arguments of an earlier call.
  static constexpr std::size_t max_note = std::size_t{4} << 10;
  static constexpr std::size_t max_history = 50;
  /// After this many noes, the approver is left in peace.
  static constexpr std::size_t max_refusals = 3;

  struct Draft {
    Json values;                           ///< For `filled_in`. They have been checked.
    std::vector<std::string> faults;       ///< Why others were not taken.
    std::optional<policy::Policy> policy;  ///< If the rules are to change beyond that. It has the values.
  };

  explicit Planner(std::shared_ptr<Model> model) : model_(std::move(model)) {}

  [[nodiscard]] bool has_started() const { return has_started_; }
  /// `task` must come from outside the sandbox. `tools` are as MCP lists them. This policy may take effect
  /// with no yes, so the model sees the prose of only those tools that are named in `trusted`.
  Result<policy::Policy> first_policy(std::string task, std::vector<Json> tools,
                                      const std::vector<std::string>& trusted);
  /// Shows the model `result` only if the plan waits for it, or the model, asked without it, wants it.
  Result<Draft> after_call(const policy::Policy& current, const policy::UseCounts& uses,
                           const policy::Call& call, const Json& result);

  void note_call(const policy::Call& call, bool denied);
  /// The approver said no to `draft`, which would have added these rules.
  void note_refusal(const policy::Policy& draft, const std::vector<std::string>& added);
  /// False if a question about `draft` would only pester.
  [[nodiscard]] bool may_ask_about(const policy::Policy& draft) const;

 private:
  Result<PlannerReply> ask(const Json& input, const std::string& tools) const;
  [[nodiscard]] Result<policy::Policy> checked_policy(const std::vector<Json>& rules) const;
  void remember(const PlannerReply& reply);
  /// Also says whether a call has been denied since the last time.
  bool add_calls(Json& input, const policy::Call& call);

  std::shared_ptr<Model> model_;
  bool has_started_ = false;
  std::string task_;
  std::vector<Json> tools_;
  std::string tools_text_;
  std::string plan_;
  bool settled_ = false;
  Evidence evidence_;
  std::vector<std::string> refused_rules_;
  std::set<std::string> refused_drafts_;

  std::mutex mutex_;
  std::deque<Json> history_;
  bool has_new_denial_ = false;
};

}  // namespace cofferdam::authority
