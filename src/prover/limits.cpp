#include "prover/limits.hpp"

#include <set>

namespace cofferdam::prover {
namespace {

std::map<std::string_view, Rules> limited_by_counter(const policy::Policy& policy) {
  std::map<std::string_view, Rules> sharers;
  for (const policy::Layer* layer : {&policy.task(), &policy.organisation()}) {
    for (const Rule& rule : layer->rules()) {
      if (rule.max_uses) sharers[rule.counter].push_back(&rule);
    }
  }
  return sharers;
}

}  // namespace

Limits::Limits(const policy::Policy& before, const policy::Policy& after, Search& search)
    : after_(after),
      search_(search),
      sharers_(limited_by_counter(before)),
      new_sharers_(limited_by_counter(after)) {}

const Limits::Charge& Limits::charge_of(const Rule& old_rule) {
  Charge& charge = charges_[old_rule.counter];
  if (charge.condition) return charge;
  const Rules& sharers = sharers_.at(old_rule.counter);
  std::set<const Rule*> task;
  std::set<const Rule*> organisation;
  for (const Rule* sharer : sharers) {
    for (const Rule* rule : rules_near(after_.task(), *sharer)) task.insert(rule);
    for (const Rule* rule : rules_near(after_.organisation(), *sharer)) organisation.insert(rule);
  }
  for (const Rule* rule : task) {
    if (rule->effect != policy::Effect::deny) charge.grants.push_back(rule);
  }
  const Grant fresh =
      grant_of(after_, {task.begin(), task.end()}, {organisation.begin(), organisation.end()}, {});
  charge.condition = policy::should::all({is_situation(), matches_any_rule(sharers), fresh.lets_through});
  return charge;
}

/// Every call that adds to the old rule's count adds to the new one's, whose limit is no higher.
bool Limits::runs_out_first(const Rule& new_rule, const Rule& old_rule) {
  if (*new_rule.max_uses > *old_rule.max_uses) return false;
  const Rules& adding = new_sharers_.at(new_rule.counter);
  return search_.find({charge_of(old_rule).condition, policy::should::fail(matches_any_rule(adding))})
      .is_none();
}

/// The new rules that can add to the old rule's count have no more uses between them than it has.
bool Limits::never_runs_out(const Rule& old_rule) {
  const Charge& charge = charge_of(old_rule);
  std::uint64_t uses = 0;
  for (const Rule* rule : charge.grants) {
    if (search_.find({charge.condition, matches_rule(*rule)}).is_none()) continue;
    if (!rule->max_uses) return false;
    uses += *rule->max_uses;
  }
  return uses <= *old_rule.max_uses;
}

ConditionPtr Limits::relate(const Rules& old_rules, const Rules& new_rules, UsedUp& used_up) {
  // The two policies may share a layer, so the same rule can be in both lists. It then has one count.
  const auto flag_of = [&](const Rule* rule) {
    return used_up.try_emplace(rule, free_flag(used_up.size())).first->second;
  };
  const auto can_run_out = [](const Rule* rule) { return rule->max_uses.value_or(0) > 0; };
  std::vector<ConditionPtr> facts;
  for (const Rule* old_rule : old_rules) {
    if (!can_run_out(old_rule) || never_runs_out(*old_rule)) continue;
    const ConditionPtr has_uses = policy::should::fail(flag_of(old_rule));
    for (const Rule* new_rule : new_rules) {
      if (can_run_out(new_rule) && runs_out_first(*new_rule, *old_rule)) {
        facts.push_back(policy::should::any({has_uses, flag_of(new_rule)}));
      }
    }
  }
  return policy::should::all(std::move(facts));
}

std::vector<Sample> Limits::ways_to_use_up(const Rules& old_rules, const Rule& spared) {
  const ConditionPtr spares = policy::should::fail(matches_rule(spared));
  std::vector<Sample> ways;
  for (const Rule* old_rule : old_rules) {
    if (!old_rule->max_uses) continue;
    const Charge& charge = charge_of(*old_rule);
    for (const Rule* rule : charge.grants) {
      Outcome way = search_.find({charge.condition, matches_rule(*rule), spares});
      if (way.is_found()) ways.push_back(std::move(way.sample));
    }
  }
  return ways;
}

}  // namespace cofferdam::prover
