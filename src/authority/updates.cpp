// How an authority's policy changes: from the config, by a proposal, and through the planner.
#include <algorithm>

#include "authority/authority.hpp"
#include "authority/change.hpp"
#include "authority/planner/planner.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::authority {
namespace {

// A narrowing that lost a race with another update is compared again, this many times at most.
constexpr int max_comparisons = 4;
constexpr const char* ready_rules_proposer = "ready";

/// For a version that the config itself has the yes for.
Question first_version(std::string proposed_by, std::int64_t replaces) {
  return {
      .change = {.verdict = Verdict::initial}, .proposed_by = std::move(proposed_by), .replaces = replaces};
}

}  // namespace

void Authority::begin() {
  const Json document = options_.policy.to_json();
  const bool has_rules = !document["rules"].items().empty() || !document["organisation"].items().empty();
  if (has_rules || needs_tools()) record_configured();
}

void Authority::record_configured() {
  journal_.record_later(events::Policy{
      .version = version(), .verdict = "initial", .approved_by = "config", .policy = policy().to_json()});
}

Result<policy::Policy> Authority::beneath_organisation(const policy::Policy& draft) const {
  Json document = options_.policy.to_json();
  const Json offered = draft.to_json();
  if (!offered["organisation"].items().empty() && offered["organisation"] != document["organisation"]) {
    return refuse("an update cannot change the organisation's rules; leave `organisation` out");
  }
  document.set("rules", offered["rules"]);
  return policy::Policy::parse(document);
}

Result<std::optional<policy::Policy>> Authority::approved_beside(const policy::Policy& next,
                                                                 const Question& question) const {
  if (question.change.is_narrowing()) {
    const std::lock_guard lock(mutex_);
    return approved_.value_or(current_);
  }
  if (!options_.approved) return std::nullopt;
  if (question.change.verdict == Verdict::initial && question.proposed_by == ready_rules_proposer)
    return TRY(with_ready_rules(*options_.approved));
  // A yes in the run is for the task's rules. The organisation's still rest on the proof.
  Json document = options_.approved->to_json();
  return TRY(policy::Policy::parse(document.set("rules", next.to_json()["rules"])));
}

Status Authority::install(const policy::Policy& next, const Question& question,
                          const std::string& approved_by) {
  {
    const std::lock_guard in_order(installing_);
    if (version() != question.replaces)
      return refuse("the policy changed meanwhile; propose the update again");
    std::optional<policy::Policy> approved = TRY(approved_beside(next, question));
    TRY(journal_.record(events::Policy{.version = question.replaces + 1,
                                       .verdict = std::string(events::name_of(question.change.verdict)),
                                       .approved_by = approved_by,
                                       .proposed_by = question.proposed_by,
                                       .policy = next.to_json(),
                                       .witness = question.change.witness}));

    const std::lock_guard lock(mutex_);
    // A limit that an earlier update dropped must not come back fresh under another wording.
    for (const policy::Policy& earlier : limited_) uses_.carry_over(earlier, next);
    uses_.carry_over(current_, next);
    if (uses_.to_json() != uses_when_kept_) {
      limited_.push_back(current_);
      uses_when_kept_ = uses_.to_json();
    }
    approved_ = std::move(approved);
    current_ = next;
    version_ = question.replaces + 1;
    if (snapshot_listener_) snapshot_listener_();
    updated_ = updated_ || approved_by != "config";
  }
  if (listener_ && !has_planner()) listener_();
  return {};
}

Update Authority::propose(const policy::Policy& draft, const Proposal& proposal) {
  Update update;
  const Status outcome = try_proposal(draft, proposal, update);
  update.version = version();
  if (outcome) return update;
  update.reason = outcome.error().message;
  if (!proposal.dry_run) record_refusal(journal_, update);
  return update;
}

Status Authority::try_proposal(const policy::Policy& draft, const Proposal& proposal, Update& update) {
  const policy::Policy next = TRY(beneath_organisation(draft));
  TRY(policy::check_against_tools(draft, offered_tools()));
  for (int attempt = 1;; ++attempt) {
    std::unique_lock lock(mutex_);
    const policy::Policy before = current_;
    const std::int64_t replaces = version_;
    lock.unlock();
    if (proposal.version && *proposal.version != replaces) {
      return refuse("the policy changed meanwhile; propose the update again");
    }
    update.question = {
        .type = Topic::policy,
        .change = options_.compare ? options_.compare(before, next) : describe_change(before, next),
        .proposed_by = proposal.by,
        .replaces = replaces};
    if (proposal.dry_run) return {};

    Answer answer{true, "prover"};
    if (!update.question.change.is_narrowing()) {
      const bool unasked = widens_only(before, next, options_.approvals.tools);
      answer = approvals_.ask(update.question,
                              unasked ? Answer{true, "per-tool"} : answer_given_with(proposal, approvals_));
      if (!answer.approved) return refuse("it would widen the policy, and {}", answer.describe());
    }
    const Status installed = install(next, update.question, answer.by);
    update.applied = installed.has_value();
    if (installed) update.approved_by = answer.by;
    // A yes was for one difference, and does not carry over to another.
    const bool lost_race = !installed && installed.error().fault == Fault::refused;
    if (!lost_race || !update.question.change.is_narrowing() || attempt == max_comparisons) return installed;
  }
}

bool Authority::needs_tools() const {
  return options_.ready_provenance || has_planner();
}

std::vector<Json> Authority::offered_tools() const {
  const std::lock_guard lock(mutex_);
  return tools_;
}

Result<policy::Policy> Authority::with_ready_rules(const policy::Policy& own) const {
  return own.with_rules_of(TRY(policy::Policy::parse(policy::provenance_policy(offered_tools()))));
}

void Authority::offer_tools(const std::vector<Json>& tools) {
  const std::lock_guard one_at_a_time(offering_);
  std::unique_lock lock(mutex_);
  const std::size_t known = tools_.size();
  for (const Json& tool : tools) {
    const auto same_name = [&](const Json& other) { return other["name"] == tool["name"]; };
    if (std::none_of(tools_.begin(), tools_.end(), same_name)) tools_.push_back(tool);
  }
  if (!options_.ready_provenance || updated_ || tools_.size() == known) return;
  const std::int64_t replaces = version_;
  lock.unlock();

  const auto add_ready_rules = [&]() -> Status {
    return install(TRY(with_ready_rules(options_.policy)), first_version(ready_rules_proposer, replaces),
                   "config");
  };
  if (const Status added = add_ready_rules(); !added) {
    journal_.tell("the ready provenance rules were not added: " + added.error().message);
  }
}

void Authority::prepare() {
  if (!has_planner()) return;
  const std::lock_guard one_at_a_time(planning_);
  if (planner_) return;
  planner_ = std::make_unique<Planner>(options_.model, options_.task, offered_tools());
  const Result<policy::Policy> draft = planner_->first_policy();
  if (!draft) return planner_failed("first", draft.error());

  // With no rules of the user's own, configuring the planner was the yes to its first policy.
  if (version() == 1 && options_.policy.to_json()["rules"].items().empty()) {
    const auto adopt = [&]() -> Status {
      return install(TRY(beneath_organisation(*draft)), first_version("planner", 1), "planner");
    };
    if (const Status adopted = adopt(); !adopted) planner_failed("first", adopted.error());
  } else if (const Update update = propose(*draft, {.by = "planner"}); !update.applied) {
    journal_.tell("the planner's first policy was not applied: " + update.reason);
  }
}

void Authority::consult_planner(const policy::Call& call, const Json& result) {
  const std::lock_guard one_at_a_time(planning_);
  if (!planner_) return;
  const std::int64_t drafted_from = version();
  const Result<std::optional<policy::Policy>> draft = planner_->after_call(policy(), call, result);
  if (!draft) return planner_failed("update", draft.error());
  if (*draft) propose(**draft, {.by = "planner", .version = drafted_from});
}

void Authority::planner_failed(std::string_view step, const Error& error) {
  const std::string reason = printable(error.message, 500);
  (void)journal_.record(events::PlannerFailed{std::string(step), reason});
  journal_.tell("the planner gave no usable answer, so the policy stays as it is: " + reason);
}

}  // namespace cofferdam::authority
