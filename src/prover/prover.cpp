// Whatever the new policy lets through, one of its allow or ask rules matches. So each of those is one
// question: does it match a call that the new policy treats more kindly than the old?
#include "prover/prover.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "policy/conditions/later.hpp"
#include "prover/limits.hpp"
#include "prover/replay.hpp"
#include "prover/search.hpp"
#include "prover/situation.hpp"

namespace cofferdam::prover {
namespace {

using policy::Effect;
using policy::Policy;

/// The rules of a layer, by what they mean.
class RulesByMeaning {
 public:
  explicit RulesByMeaning(const policy::Layer& layer) {
    for (const Rule& rule : layer.rules()) rules_[rule.meaning()].push_back(&rule);
  }

  template <class Test>
  bool has_twin(const Rule& rule, const Test& test) const {
    const auto twins = rules_.find(rule.meaning());
    return twins != rules_.end() && std::any_of(twins->second.begin(), twins->second.end(),
                                                [&](const Rule* twin) { return test(*twin); });
  }

 private:
  std::unordered_map<std::string, Rules> rules_;
};

Rules joined_rules(Rules first, const Rules& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Comparer {
 public:
  Comparer(const Policy& before, const Policy& after, const Options& options)
      : before_(before),
        after_(after),
        options_(options),
        search_(options.timeout),
        limits_(before, after, search_),
        old_task_(before.task()) {
    note_lifted_restrictions();
  }

  Comparison run() {
    std::string doubt;
    for (const Rule& rule : after_.task().rules()) {
      if (rule.effect == Effect::deny || rule.max_uses == 0U) continue;
      Comparison result = check(rule);
      if (result.verdict == Verdict::expansion) return result;
      if (result.verdict == Verdict::unknown && doubt.empty())
        doubt = fmt::format("for the rule {}, {}", rule.name, result.reason);
      if (!doubt.empty() && search_.deadline().passed()) break;
    }
    return {doubt.empty() ? Verdict::narrowing : Verdict::unknown, std::nullopt, doubt};
  }

 private:
  /// For rules that mean the same: whenever the new one has uses left, so has the old.
  [[nodiscard]] bool lasts_no_longer(const Rule& new_rule, const Rule& old_rule) const {
    if (!old_rule.max_uses) return true;
    return new_rule.max_uses && *new_rule.max_uses <= *old_rule.max_uses && limits_.counts_alone(old_rule);
  }

  /// Notes each change that could make a rule grant more than it did without changing itself.
  void note_lifted_restrictions() {
    const RulesByMeaning new_task(after_.task());
    const RulesByMeaning new_organisation(after_.organisation());
    const RulesByMeaning old_organisation(before_.organisation());
    const auto is_kept = [&](const Rule& rule, const RulesByMeaning& layer) {
      return layer.has_twin(rule, [&](const Rule& twin) { return lasts_no_longer(twin, rule); });
    };
    for (const Rule& rule : before_.task().rules()) {
      if (rule.effect != Effect::allow && !rule.is_fallback && !is_kept(rule, new_task))
        lifted_.insert(&rule);
    }
    for (const Rule& rule : before_.organisation().rules()) {
      if (!is_kept(rule, new_organisation)) lifted_.insert(&rule);
    }
    for (const Rule& rule : after_.organisation().rules()) {
      const bool was_there =
          old_organisation.has_twin(rule, [&](const Rule& twin) { return lasts_no_longer(rule, twin); });
      if (rule.effect != Effect::deny && !was_there) lifted_.insert(&rule);
    }
  }

  struct Neighbours {
    Rules old_task;
    Rules old_organisation;
    Rules new_task;  ///< The rule in question, and the rules that restrict it.
    Rules new_organisation;
  };

  [[nodiscard]] bool is_as_before(const Rule& rule, const Neighbours& near) const {
    if (before_.organisation().has_allow() && !after_.organisation().has_allow()) return false;
    for (const Rules* rules : {&near.old_task, &near.old_organisation, &near.new_organisation}) {
      if (std::any_of(rules->begin(), rules->end(),
                      [&](const Rule* other) { return lifted_.contains(other); }))
        return false;
    }
    return old_task_.has_twin(rule, [&](const Rule& twin) { return lasts_no_longer(rule, twin); });
  }

  Comparison check(const Rule& rule) {
    const bool nothing_lifted = lifted_.empty();
    if (nothing_lifted && is_as_before(rule, {})) return {Verdict::narrowing};
    Neighbours near{rules_near(before_.task(), rule), rules_near(before_.organisation(), rule),
                    rules_near(after_.task(), rule), rules_near(after_.organisation(), rule)};
    if (!nothing_lifted && is_as_before(rule, near)) return {Verdict::narrowing};
    const Rules new_rules = joined_rules(near.new_task, near.new_organisation);
    std::erase_if(near.new_task, [&](const Rule* other) {
      return other != &rule && (other->effect == Effect::allow || other->is_fallback);
    });

    Comparison fresh = confirm(search_.find(gains(rule, near, {})), {});
    const Rules old_rules = joined_rules(near.old_task, near.old_organisation);
    const bool has_limits = std::any_of(old_rules.begin(), old_rules.end(),
                                        [](const Rule* old_rule) { return old_rule->max_uses.has_value(); });
    if (fresh.verdict != Verdict::narrowing || !has_limits) return fresh;

    UsedUp used_up;
    const ConditionPtr relation = limits_.relate(old_rules, new_rules, used_up);
    std::vector<ConditionPtr> question = gains(rule, near, used_up);
    question.push_back(relation);
    const Outcome later = search_.find(question);
    return confirm(later, later.is_found() ? limits_.ways_to_use_up(old_rules, rule) : std::vector<Sample>());
  }

  /// The call matches `rule`, and fares better than it did.
  [[nodiscard]] std::vector<ConditionPtr> gains(const Rule& rule, const Neighbours& near,
                                                const UsedUp& used_up) const {
    namespace should = policy::should;
    const Grant was = grant_of(before_, near.old_task, near.old_organisation, used_up);
    const Grant now = grant_of(after_, near.new_task, near.new_organisation, used_up);
    return {is_situation(), matches_rule(rule),
            should::any({should::all({now.allows, should::fail(was.allows)}),
                         should::all({now.lets_through, should::fail(was.lets_through)})})};
  }

  /// Replays what was found, by itself and then after `preludes`.
  Comparison confirm(const Outcome& outcome, std::vector<Sample> preludes) {
    if (outcome.is_none()) return {Verdict::narrowing};
    if (outcome.is_found()) {
      std::optional<Witness> witness = replay(before_, after_, {outcome.sample});
      if (!witness && !preludes.empty()) {
        preludes.push_back(outcome.sample);
        witness = replay(before_, after_, preludes);
      }
      if (witness) return {Verdict::expansion, std::move(witness)};
    }
    if (!search_.fault().empty()) return {.reason = search_.fault()};
    if (search_.deadline().passed())
      return {.reason = fmt::format("no answer was found in {} ms", options_.timeout.count())};
    return {.reason = outcome.is_found() ? "the evaluator did not confirm the call that was found"
                                         : "the search or its witness would be too large"};
  }

  const Policy& before_;
  const Policy& after_;
  const Options& options_;
  Search search_;
  Limits limits_;
  RulesByMeaning old_task_;
  std::set<const Rule*> lifted_;
};

/// By a `later`'s identity, the most values that it may still take.
using Rooms = std::map<std::string, std::size_t>;

/// `policy` as if any value had been filled in for those of `opened` that have at least that much room.
Result<Policy> with_later_opened(const Policy& policy, const Rooms& opened, bool whatever_its_room) {
  Json document = policy.to_json();
  for (Json& rule : document.find("rules")->items()) {
    policy::for_each_later(rule, [&](const policy::Later& later, Json& tests) {
      const auto wanted = opened.find(later.identity());
      if (wanted == opened.end() || later.room() < (whatever_its_room ? 1 : wanted->second)) return;
      tests.erase("later");
      if (tests.members().empty()) tests.set("any", true);
    });
  }
  return Policy::parse(document);
}

/// The ways in which a rule of `policy` may come to be filled in: each `later` alone, and all of one rule.
std::set<Rooms> ways_to_fill(const Policy& policy) {
  std::set<Rooms> ways;
  for (const Rule& rule : policy.task().rules()) {
    Rooms together;
    for (const policy::Later& later : policy::laters_in(rule.written)) {
      if (later.room() == 0) continue;
      ways.insert(Rooms{{later.identity(), later.room()}});
      together[later.identity()] = std::max(together[later.identity()], later.room());
    }
    if (!together.empty()) ways.insert(std::move(together));
  }
  return ways;
}

}  // namespace

Comparison compare(const Policy& before, const Policy& after, const Options& options) {
  const Deadline deadline(options.timeout);
  Comparison comparison = Comparer(before, after, options).run();
  // Filling in a `later` needs no yes, so what it may come to allow is granted now.
  for (const Rooms& way : ways_to_fill(after)) {
    if (comparison.verdict != Verdict::narrowing) break;
    const Result<Policy> was = with_later_opened(before, way, false);
    const Result<Policy> now = with_later_opened(after, way, true);
    if (!was || !now) return {.reason = (was ? now : was).error().message};
    if (deadline.passed())
      return {.reason = fmt::format("no answer was found in {} ms", options.timeout.count())};
    const Options rest{.timeout = deadline.remaining()};
    comparison = Comparer(*was, *now, rest).run();
  }
  return comparison;
}

bool can_be_called(const Policy& policy, std::string_view tool, const Options& options) {
  if (!policy.may_call(tool)) return false;
  if (decide(policy, tool, Json::object()).effect != Effect::deny) return true;
  const Rule named{.tool_prefix = std::string(tool), .condition = policy::should::always()};
  const Grant grant =
      grant_of(policy, rules_near(policy.task(), named), rules_near(policy.organisation(), named), {});
  return !Search(options.timeout).find({is_situation(), matches_rule(named), grant.lets_through}).is_none();
}

}  // namespace cofferdam::prover
