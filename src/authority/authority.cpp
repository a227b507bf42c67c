// Calls, taint and history. Changes of the policy are in updates.cpp and planning.cpp.
#include "authority/authority.hpp"

#include <algorithm>
#include "authority/journal/excerpt.hpp"
#include "authority/planner/planner.hpp"
#include "authority/tool_set.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "policy/rules/layer.hpp"
#include "prover/prover.hpp"

namespace cofferdam::authority {

using policy::Call;
using policy::Decision;
using policy::Effect;

namespace {

/// A larger policy is not worth compiling twice.
constexpr std::size_t max_rules_in_snapshot = 10'000;

bool fits_in_snapshot(const policy::Policy& rules) {
  const auto fits = [](const policy::Layer& layer) {
    return layer.rules().size() <= max_rules_in_snapshot &&
           std::ranges::none_of(layer.rules(),
                                [](const policy::Rule& rule) { return rule.max_uses.has_value(); });
  };
  return fits(rules.task()) && fits(rules.organisation()) && !rules.uses_provenance();
}

events::Decision recorded_as(Effect effect) {
  if (effect == Effect::allow) return events::Decision::allow;
  return effect == Effect::ask ? events::Decision::ask : events::Decision::deny;
}

}  // namespace

Authority::Authority(Options options, Journal& journal)
    : options_(std::move(options)),
      journal_(journal),
      approvals_(options_.approvals, options_.variables, journal),
      planner_(options_.model ? std::make_unique<Planner>(options_.model) : nullptr),
      current_(options_.policy),
      approved_(options_.approved),
      task_(options_.task) {
  if (options_.tainted) taint_ = "workspace";
  if (!options_.task.empty()) provenance_.add_task(options_.task);
}

Authority::~Authority() = default;

void Authority::close() {
  approvals_.close();
  if (options_.model) options_.model->close();
}

Decision Authority::judge_locked(const Call& call) const {
  const policy::Facts facts{.tainted = taint_.has_value(), .provenance = &provenance_, .uses = &uses_};
  Decision decision = policy::decide(current_, call, facts);
  // Asking the approved policy too means that a fault in the prover grants nothing.
  if (approved_) return policy::stricter(std::move(decision), policy::decide(*approved_, call, facts));
  return decision;
}

Decision Authority::peek(const Call& call) const {
  const std::lock_guard lock(mutex_);
  return judge_locked(call);
}

Decision Authority::record_call(const Call& call, Decision decision, const std::string& approved_by) {
  events::Call event{.tool = call.tool,
                     .arguments = call.arguments,
                     .decision = recorded_as(decision.effect),
                     .rule = decision.rule,
                     .approved_by = approved_by};
  event.abridged = abridge_arguments(event.arguments);
  if (!decision.reason.empty()) event.reason = mask_credentials(decision.reason);

  if (decision.effect == Effect::allow && approved_by.empty()) {
    journal_.record_later(event);
  } else if (const Status recorded = journal_.record(event); !recorded) {
    if (decision.effect != Effect::deny)
      decision.reason = "it could not be recorded: " + recorded.error().message;
    decision.effect = Effect::deny;
  }
  if (planner_) planner_->note_call(call, decision.effect == Effect::deny);
  return decision;
}

Decision Authority::decide_at_once(const Call& call) {
  std::unique_lock lock(mutex_);
  Decision decision = judge_locked(call);
  if (decision.effect == Effect::allow) uses_.record(decision);
  if (decision.effect != Effect::deny) return decision;
  lock.unlock();
  return record_call(call, std::move(decision));
}

Decision Authority::decide_leaving_ask(const Call& call) {
  std::unique_lock lock(mutex_);
  Decision decision = judge_locked(call);
  if (decision.effect != Effect::deny) uses_.record(decision);
  lock.unlock();
  return record_call(call, std::move(decision));
}

Decision Authority::decide(const Call& call) {
  Decision asking = decide_at_once(call);
  if (asking.effect == Effect::allow) record_allowed(call, asking);
  if (asking.effect != Effect::ask) return asking;

  const Result<ToolSet> unasked = ToolSet::of(options_.approvals.tools);
  std::optional<Answer> given;
  if (unasked && unasked->contains(call.tool)) given = Answer{true, "per-tool"};
  const Answer answer = approvals_.ask({.type = Topic::call,
                                        .tool = call.tool,
                                        .arguments = call.arguments,
                                        .rule = asking.rule,
                                        .reason = asking.reason},
                                       given);
  if (!answer.approved) {
    asking.effect = Effect::deny;
    asking.reason = fmt::format("it needs approval, and {}. {}", answer.describe(), asking.reason);
    return record_call(call, std::move(asking));
  }

  // While the question waited, the policy may have narrowed or a limit run out.
  std::unique_lock lock(mutex_);
  Decision decision = judge_locked(call);
  if (decision.effect != Effect::deny) {
    uses_.record(decision);
    decision.effect = Effect::allow;
    decision.reason.clear();
  }
  lock.unlock();
  return record_call(call, std::move(decision), answer.by);
}

Decision Authority::refuse_call(const Call& call, std::string reason) {
  return record_call(call, {.effect = Effect::deny, .reason = std::move(reason)});
}

void Authority::finish_call(const Call& call, const Json& result, bool trusted, const Json& also_sent) {
  if (trusted) {
    const std::lock_guard lock(mutex_);
    provenance_.add_trusted_result(result, Json::array({call.arguments, also_sent}));
  } else {
    taint("tool " + call.tool);
  }
  journal_.record_later(events::CallResult{call.tool, trusted, weight_of(result)});
  if (has_planner()) consult_planner(call, result);
}

bool Authority::may_call(std::string_view tool) const {
  // A planner may ask for any tool later, so only the organisation's rules rule one out for good.
  if (has_planner()) {
    const Result<policy::Policy> everything = rules_for_tools({"*"}, "allow");
    const Result<policy::Policy> widest = everything ? beneath_organisation(*everything) : everything;
    return !widest || widest->may_call(tool);
  }
  const policy::Policy rules = policy();
  return rules.may_call(tool) && prover::can_be_called(rules, tool, {.timeout = Millis(1000)});
}

bool Authority::become_tainted(const std::string& source) {
  const std::lock_guard lock(mutex_);
  if (taint_) return false;
  taint_ = source;
  if (snapshot_listener_) snapshot_listener_();
  return true;
}

void Authority::taint(const std::string& source) {
  const std::lock_guard until_in_force(tainting_);
  // The taint holds whether or not this is written, and a journal reports its own failures.
  if (become_tainted(source)) (void)journal_.record(events::Taint{source});
}

void Authority::note_taint(const std::string& source) {
  become_tainted(source);
}

Authority::Snapshot Authority::snapshot() const {
  const std::lock_guard in_force(tainting_);
  const std::lock_guard lock(mutex_);
  Snapshot snapshot{version_, taint_.has_value(), {current_}};
  if (approved_) snapshot.judges.push_back(*approved_);
  if (!std::ranges::all_of(snapshot.judges, fits_in_snapshot)) snapshot.judges.clear();
  return snapshot;
}

void Authority::on_new_snapshot(std::function<void()> listener) {
  const std::lock_guard lock(mutex_);
  snapshot_listener_ = std::move(listener);
}

std::optional<std::string> Authority::taint_source() const {
  const std::lock_guard lock(mutex_);
  return taint_;
}

policy::Policy Authority::policy() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

std::int64_t Authority::version() const {
  const std::lock_guard lock(mutex_);
  return version_;
}

Json Authority::history() const {
  const std::lock_guard lock(mutex_);
  return Json::object({{"policy", options_.policy.to_json()},
                       {"policy_version", version_},
                       {"uses", uses_.to_json()},
                       {"provenance", provenance_.to_json()},
                       {"taint", taint_ ? Json(*taint_) : Json()}});
}

Status Authority::restore(const Json& history) {
  policy::UseCounts uses = TRY(policy::UseCounts::from_json(history["uses"]));
  policy::Provenance provenance = TRY(policy::Provenance::from_json(history["provenance"]));
  const std::optional<std::int64_t> version = history["policy_version"].to_int();
  if (!version) return bad_input("the history has no `policy_version`");
  const bool edited = history["policy"] != options_.policy.to_json();
  if (edited) uses.carry_over(TRY(policy::Policy::parse(history["policy"])), options_.policy);
  {
    const std::lock_guard lock(mutex_);
    uses_ = std::move(uses);
    provenance_ = std::move(provenance);
    version_ = *version + (edited ? 1 : 0);
    if (history["taint"].is_string()) taint_ = history["taint"].text();
    if (snapshot_listener_) snapshot_listener_();
  }
  if (edited) record_configured();
  return {};
}

}  // namespace cofferdam::authority
