// The rules that an authority makes for itself from the task and the tools: the ready ones, and the
// planner's.
#include <algorithm>

#include "authority/authority.hpp"
#include "authority/change.hpp"
#include "authority/planner/planner.hpp"
#include "authority/tool_set.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::authority {
namespace {

/// For a version that needs no yes of its own.
Question unasked_version(Verdict verdict, std::string proposed_by, std::int64_t replaces) {
  return {.change = {.verdict = verdict}, .proposed_by = std::move(proposed_by), .replaces = replaces};
}

}  // namespace

bool Authority::needs_tools() const {
  return options_.ready_provenance || has_planner();
}

std::vector<Json> Authority::offered_tools() const {
  const std::lock_guard lock(mutex_);
  return tools_;
}

Result<policy::Policy> Authority::with_ready_rules(const policy::Policy& own) const {
  policy::ToolWords words = options_.tool_words;
  std::unique_lock lock(mutex_);
  for (const std::string& name : trusted_tools_) words.annotated.push_back(policy::escape_glob(name));
  const std::string task = task_;
  lock.unlock();
  return own.with_rules_of(
      TRY(policy::Policy::parse(policy::provenance_policy(offered_tools(), words, task))));
}

void Authority::renew_ready_rules() {
  std::unique_lock lock(mutex_);
  if (!options_.ready_provenance || updated_) return;
  const Question question = unasked_version(Verdict::initial, ready_rules_proposer, version_);
  lock.unlock();
  const Result<policy::Policy> next = with_ready_rules(options_.policy);
  if (const Status added = next ? install(*next, question, "config") : Failure(next.error()); !added)
    journal_.tell("the ready provenance rules were not added: " + added.error().message);
}

void Authority::offer_tools(const std::vector<Json>& tools, const std::vector<std::string>& trusted) {
  const ToolSet believed = ToolSet::of(trusted).value_or(ToolSet());
  const std::lock_guard one_at_a_time(offering_);
  std::unique_lock lock(mutex_);
  const std::size_t known = tools_.size();
  for (const Json& tool : tools) {
    const auto same_name = [&](const Json& other) { return other["name"] == tool["name"]; };
    if (std::any_of(tools_.begin(), tools_.end(), same_name)) continue;
    tools_.push_back(tool);
    if (believed.contains(tool["name"].text())) trusted_tools_.push_back(tool["name"].text());
  }
  const bool has_news = tools_.size() > known;
  lock.unlock();
  if (has_news) renew_ready_rules();
}

void Authority::take_prompt(const std::string& prompt) {
  {
    const std::lock_guard one_at_a_time(offering_);
    std::unique_lock lock(mutex_);
    if (!task_.empty() || options_.typed.empty()) return;
    const auto typed =
        std::ranges::find(options_.typed, trim(prompt), [](const std::string& text) { return trim(text); });
    if (typed == options_.typed.end()) {
      lock.unlock();
      return journal_.tell(
          "the agent's prompt is not taken as the task: it is not on the command line, and anything in the "
          "sandbox could have forged it. Give the task with `--task`");
    }
    task_ = *typed;
    provenance_.add_task(task_);
    lock.unlock();
    renew_ready_rules();
  }
  prepare();
}

void Authority::prepare() {
  if (!has_planner()) return;
  const std::lock_guard one_at_a_time(planning_);
  std::unique_lock lock(mutex_);
  const std::string task = task_;
  const std::vector<std::string> trusted = trusted_tools_;
  lock.unlock();
  if (planner_->has_started() || (task.empty() && !options_.typed.empty())) return;
  const Result<policy::Policy> draft = planner_->first_policy(task, offered_tools(), trusted);
  if (!draft) return planner_failed("first", draft.error());

  // With no rules of the user's own, configuring the planner was the yes to its first policy.
  if (version() == 1 && options_.policy.to_json()["rules"].items().empty()) {
    const auto adopt = [&]() -> Status {
      return install(TRY(beneath_organisation(*draft)), unasked_version(Verdict::initial, "planner", 1),
                     "planner");
    };
    if (const Status adopted = adopt(); !adopted) planner_failed("first", adopted.error());
  } else if (const Update update = propose(*draft, {.by = "planner"}); !update.applied) {
    journal_.tell("the planner's first policy was not applied: " + update.reason);
  }
}

Status Authority::fill_in(const policy::Policy& plan, std::int64_t replaces, const Json& values) {
  return install(TRY(filled_in(plan, values)), unasked_version(Verdict::narrowing, "planner", replaces),
                 "plan", values);
}

void Authority::propose_draft(const policy::Policy& draft, std::int64_t drafted_from) {
  if (!planner_->may_ask_about(draft)) {
    Update trial = propose(draft, {.by = "planner", .dry_run = true, .version = drafted_from});
    if (!trial.question.change.is_narrowing()) {
      if (trial.reason.empty())
        trial.reason = "it would widen the policy, and the planner has been refused before";
      return record_refusal(journal_, trial);
    }
  }
  const Update update = propose(draft, {.by = "planner", .version = drafted_from});
  if (!update.applied && update.question.type == Topic::policy && !update.question.change.is_narrowing())
    planner_->note_refusal(draft, update.question.change.added);
}

void Authority::consult_planner(const policy::Call& call, const Json& result) {
  const std::lock_guard one_at_a_time(planning_);
  if (!planner_->has_started()) return;
  std::unique_lock lock(mutex_);
  const policy::Policy plan = current_;
  const policy::UseCounts uses = uses_;
  std::int64_t drafted_from = version_;
  lock.unlock();

  const Result<Planner::Draft> draft = planner_->after_call(plan, uses, call, result);
  if (!draft) return planner_failed("update", draft.error());
  if (!draft->faults.empty()) planner_failed("update", {join(draft->faults, "; ")});
  // First, so that a no to the rest does not undo it.
  if (!draft->values.members().empty()) {
    if (const Status filled = fill_in(plan, drafted_from++, draft->values); !filled)
      return planner_failed("update", filled.error());
  }
  if (draft->policy) propose_draft(*draft->policy, drafted_from);
}

void Authority::planner_failed(std::string_view step, const Error& error) {
  const std::string reason = printable(error.message, 500);
  (void)journal_.record(events::PlannerFailed{std::string(step), reason});
  journal_.tell("the planner gave no usable answer, so the policy stays as it is: " + reason);
}

}  // namespace cofferdam::authority
