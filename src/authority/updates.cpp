// How an authority's policy changes: from the config and by a proposal.
#include <algorithm>

#include "authority/authority.hpp"
#include "authority/change.hpp"
#include "authority/planner/evidence.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::authority {
namespace {

// A narrowing that lost a race with another update is compared again, this many times at most.
constexpr int max_comparisons = 4;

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
                          const std::string& approved_by, const Json& filled) {
  {
    const std::lock_guard in_order(installing_);
    if (version() != question.replaces)
      return refuse("the policy changed meanwhile; propose the update again");
    std::optional<policy::Policy> approved = TRY(approved_beside(next, question));
    if (approved && !filled.is_null()) approved = TRY(filled_in(*approved, filled));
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

}  // namespace cofferdam::authority
