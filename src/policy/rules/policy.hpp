// A policy and the pure decision over it. docs/reference/policy.md gives the language.
//
//     Policy policy = TRY(Policy::parse(document));
//     Decision decision = decide(policy, {"send_email", arguments}, {.tainted = false, .uses = &uses});
//     if (decision.effect == Effect::allow) uses.record(decision);
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::policy {

class Layer;
class Provenance;

/// Ordered by how much each grants. A `forbid` rule has the effect `deny`.
enum class Effect : std::uint8_t { deny, ask, allow };
/// "deny", "ask" or "allow".
std::string_view name_of(Effect effect);

struct Call {
  std::string tool;
  Json arguments;  ///< An object. Null counts as an empty one, and anything else is denied.

  /// From `{tool, arguments}`. Other members are ignored.
  static Result<Call> from_json(const Json& value);
  [[nodiscard]] Json to_json() const;
};

struct Decision {
  Effect effect = Effect::deny;
  std::string rule;    ///< The deciding rule's `id`, or its place: "rules[2]". Empty if none matched.
  std::string reason;  ///< The cause, and what would pass. Empty for `allow`. Safe on a terminal.
  std::vector<std::string> counters;  ///< The use limits that the call draws on if it runs.

  /// `{decision, rule, reason}`.
  [[nodiscard]] Json to_json() const;
};

/// The one that grants less (`first` on a tie), drawing on the limits of both.
Decision stricter(Decision first, Decision second);

/// Immutable, cheap to copy, and safe to share between threads.
class Policy {
 public:
  /// Denies everything.
  Policy();
  /// From `{"rules": [...]}`, with an optional `"organisation": [...]`. Errors carry their line.
  static Result<Policy> parse(const Json& document);
  /// From the list of rules alone, as in `[[rules]]`.
  static Result<Policy> from_rules(const std::vector<Json>& rules);

  /// These rules beneath all the rules of `organisation`, in place of any such layer that this had. That
  /// layer grants nothing: its `forbid` and `ask` rules always hold, and if it has `allow` rules, a call must
  /// match one of them too.
  [[nodiscard]] Policy under(const Policy& organisation) const;
  /// These rules and those of `other`, beneath this policy's organisation layer.
  [[nodiscard]] Result<Policy> with_rules_of(const Policy& other) const;

  /// A document that `parse` reads back as the same policy.
  [[nodiscard]] Json to_json() const;
  /// False only if every call of `tool` is denied, judging by the rules' names and unconditional forbids.
  /// `prover::can_be_called` is exact, and slower.
  [[nodiscard]] bool may_call(std::string_view tool) const;
  /// Whether any rule asks where a value came from. If none does, nobody need keep a `Provenance`.
  [[nodiscard]] bool uses_provenance() const;

  /// The compiled rules; see policy/rules/layer.hpp.
  [[nodiscard]] const Layer& task() const { return *task_; }
  [[nodiscard]] const Layer& organisation() const { return *organisation_; }

 private:
  std::shared_ptr<const Layer> task_;
  std::shared_ptr<const Layer> organisation_;
};

/// How often each rule with `max_uses` has been used in a run. Not thread-safe: decide and record under one
/// lock.
class UseCounts {
 public:
  /// Call once for each call that runs, whether it was allowed or approved.
  void record(const Decision& decision, std::uint64_t times = 1);
  /// Call on each update. A limited rule that is new in `after` inherits the uses of the dropped or edited
  /// rules for the same tools, so rewording a rule resets nothing.
  void carry_over(const Policy& before, const Policy& after);
  [[nodiscard]] std::uint64_t count(std::string_view counter) const;

  [[nodiscard]] Json to_json() const;
  static Result<UseCounts> from_json(const Json& value);

 private:
  std::map<std::string, std::uint64_t, std::less<>> counts_;
};

/// What is known about the run. The defaults are those of a tainted run that has made no call.
struct Facts {
  bool tainted = true;
  const Provenance* provenance = nullptr;  ///< Null: no value came from the task or a trusted result.
  const UseCounts* uses = nullptr;
};

/// Does no I/O and changes nothing. Its time is linear in the size of the call, and does not depend on the
/// rules for other tools.
Decision decide(const Policy& policy, std::string_view tool, const Json& arguments, const Facts& facts = {});
inline Decision decide(const Policy& policy, const Call& call, const Facts& facts = {}) {
  return decide(policy, call.tool, call.arguments, facts);
}

}  // namespace cofferdam::policy
