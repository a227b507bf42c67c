// A run's live policy. It decides calls, counts their uses, and tracks taint and trusted text. It narrows by
// itself, and widens only on a yes from outside the sandbox.
//
//     Authority authority(options, journal);
//     authority.begin();
//     if (authority.decide(call).effect == policy::Effect::allow) {
//       if (!trusted) authority.taint("tool " + call.tool);
//       authority.finish_call(call, run_the(call), trusted);
//     }
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "authority/approvals/approvals.hpp"
#include "authority/journal/journal.hpp"
#include "authority/planner/model.hpp"
#include "authority/update.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/conditions/provenance.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {

class Planner;

struct Options {
  /// With its organisation layer, which no update replaces.
  policy::Policy policy;
  /// The last policy that had a yes, if `policy` is a narrowing of it. What passes must pass this too.
  std::optional<policy::Policy> approved;
  /// Add the ready provenance rules for the tools that are offered.
  bool ready_provenance = false;
  policy::ToolWords tool_words;
  ApprovalOptions approvals;
  /// The planner's. Its first policy needs no yes if `policy` has no rules of its own.
  std::shared_ptr<Model> model;
  std::string task;  ///< From outside the sandbox.
  /// Texts that the user typed outside the sandbox. If there is no task, `take_prompt` accepts one of them.
  std::vector<std::string> typed;
  bool tainted = true;
  Variables variables;  ///< The environment of the approver's command.
  /// Stands in for `describe_change`. Only tests set it, to see what a faulty prover could grant.
  std::function<Change(const policy::Policy& before, const policy::Policy& after)> compare;
};

/// Thread-safe. Calls marked "may wait" can take as long as the approver or the planner does.
class Authority {
 public:
  Authority(Options options, Journal& journal);
  ~Authority();

  /// Records the first version of the policy, if there is anything to record.
  void begin();
  /// Ends every wait with a no.
  void close();

  /// Whether `offer_tools` and `prepare` must come before the first call.
  [[nodiscard]] bool needs_tools() const;
  /// Tools as MCP lists them, under the names that rules use. Once the policy has been updated, new tools get
  /// no ready rules. `trusted` holds globs for those of them whose annotations and descriptions are believed.
  void offer_tools(const std::vector<Json>& tools, const std::vector<std::string>& trusted = {});
  /// Makes the agent's prompt the task, if there is none yet and it is among `Options::typed`. May wait.
  void take_prompt(const std::string& prompt);
  /// Has the planner write its first policy, once. A bad reply changes nothing. May wait.
  void prepare();

  /// What `decide` would start from. It asks nobody, and counts and records nothing.
  [[nodiscard]] policy::Decision peek(const policy::Call& call) const;
  /// Allows or denies, counts and records. An `ask` goes to the approver. May wait.
  policy::Decision decide(const policy::Call& call);
  /// As `decide`, but an `ask` is returned as it is, with nothing counted or recorded. An allowed call is
  /// counted, and left for `record_allowed`, so that the caller can send it on its way first.
  policy::Decision decide_at_once(const policy::Call& call);
  void record_allowed(const policy::Call& call, const policy::Decision& decision) {
    record_call(call, decision);
  }
  /// As `decide`, for a caller that puts an `ask` to its own user. That counts as a use.
  policy::Decision decide_leaving_ask(const policy::Call& call);
  /// Denies and records a call for a cause that lies outside the policy.
  policy::Decision refuse_call(const policy::Call& call, std::string reason);
  /// Takes a call's result before the agent sees it. May wait if `has_planner`. `also_sent` is what else the
  /// agent gave the tool.
  void finish_call(const policy::Call& call, const Json& result, bool trusted, const Json& also_sent = {});
  /// False if the tool is not worth showing to the agent: no call of it can pass.
  [[nodiscard]] bool may_call(std::string_view tool) const;

  /// Untrusted content is about to be read. The first time, this is recorded. Nothing undoes it.
  /// It returns once all who observe the record have it, whichever thread was first.
  void taint(const std::string& source);
  /// As `taint`, for an event that somebody else has recorded.
  void note_taint(const std::string& source);
  /// What first tainted the run; nothing if it is untainted.
  [[nodiscard]] std::optional<std::string> taint_source() const;

  /// Replaces the task's rules with those of `draft`. May wait.
  Update propose(const policy::Policy& draft, const Proposal& proposal);

  [[nodiscard]] policy::Policy policy() const;
  [[nodiscard]] std::int64_t version() const;
  [[nodiscard]] bool has_planner() const { return options_.model != nullptr; }
  [[nodiscard]] Approvals& approvals() { return approvals_; }
  /// `listener` is called, with no lock held, after each change that may alter `may_call`. Set it before
  /// any call is decided.
  void on_change(std::function<void()> listener) { listener_ = std::move(listener); }

  /// What another process needs to allow calls as this would.
  struct Snapshot {
    std::int64_t version = 0;
    bool tainted = false;
    /// A call is allowed if all of these allow it. Empty if that also depends on what the run has done.
    std::vector<policy::Policy> judges;
  };
  [[nodiscard]] Snapshot snapshot() const;
  /// `listener` is called, under a lock, at the moment that a snapshot is no longer true.
  void on_new_snapshot(std::function<void()> listener);

  /// Use counts, taint and trusted text, for a run that spans processes.
  [[nodiscard]] Json history() const;
  Status restore(const Json& history);

 private:
  [[nodiscard]] policy::Decision judge_locked(const policy::Call& call) const;
  policy::Decision record_call(const policy::Call& call, policy::Decision decision,
                               const std::string& approved_by = {});
  void record_configured();
  [[nodiscard]] std::vector<Json> offered_tools() const;
  [[nodiscard]] Result<policy::Policy> beneath_organisation(const policy::Policy& draft) const;
  [[nodiscard]] Result<policy::Policy> with_ready_rules(const policy::Policy& own) const;
  Status try_proposal(const policy::Policy& draft, const Proposal& proposal, Update& update);
  /// `filled` holds the values that `next` gives to `later` conditions, if that is the change.
  Status install(const policy::Policy& next, const Question& question, const std::string& approved_by,
                 const Json& filled = {});
  /// What is checked beside `next`, once that replaces the policy in force.
  [[nodiscard]] Result<std::optional<policy::Policy>> approved_beside(const policy::Policy& next,
                                                                      const Question& question) const;
  /// False if it was tainted before.
  bool become_tainted(const std::string& source);
  void renew_ready_rules();
  void consult_planner(const policy::Call& call, const Json& result);
  /// Gives `later` conditions these values. Takes no yes, since the plan that holds them had one.
  Status fill_in(const policy::Policy& plan, std::int64_t replaces, const Json& values);
  void propose_draft(const policy::Policy& draft, std::int64_t drafted_from);
  void planner_failed(std::string_view step, const Error& error);

  const Options options_;
  Journal& journal_;
  Approvals approvals_;
  std::function<void()> listener_;

  std::mutex planning_;                     ///< One draft at a time. Taken first.
  const std::unique_ptr<Planner> planner_;  ///< Null if there is no model.
  std::mutex offering_;
  std::mutex installing_;  ///< Versions reach the ledger in order. Taken before `mutex_`.

  mutable std::mutex tainting_;  ///< Held until a taint is in force everywhere. Taken before `mutex_`.

  mutable std::mutex mutex_;
  std::function<void()> snapshot_listener_;
  policy::Policy current_;
  std::optional<policy::Policy> approved_;  ///< The last approved policy, while `current_` narrows it.
  std::int64_t version_ = 1;
  bool updated_ = false;
  std::string task_;
  std::vector<Json> tools_;
  std::vector<std::string> trusted_tools_;  ///< The names of those that are believed.
  policy::UseCounts uses_;
  std::vector<policy::Policy> limited_;  ///< Earlier versions under which a limit was drawn on.
  Json uses_when_kept_ = policy::UseCounts().to_json();
  policy::Provenance provenance_;
  std::optional<std::string> taint_;
};

}  // namespace cofferdam::authority
