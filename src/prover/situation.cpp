#include "prover/situation.hpp"

#include <algorithm>

namespace cofferdam::prover {
namespace {

/// Mirrors `LayerJudge` in policy/rules/decide.cpp. A layer that is not `closed` passes what it does not
/// mention.
Grant grant_of_layer(const Rules& rules, bool closed, const UsedUp& used_up) {
  namespace should = policy::should;
  std::vector<ConditionPtr> forbids;
  std::vector<ConditionPtr> asks;
  std::vector<ConditionPtr> allows;
  std::vector<ConditionPtr> fallbacks;
  std::vector<ConditionPtr> claims = {closed ? should::always() : should::never()};
  for (const Rule* rule : rules) {
    const ConditionPtr matches = matches_rule(*rule);
    ConditionPtr spent = rule->max_uses == 0U ? should::always() : should::never();
    if (const auto flag = used_up.find(rule); flag != used_up.end()) spent = flag->second;
    if (rule->effect == policy::Effect::deny) {
      forbids.push_back(matches);
    } else if (rule->effect == policy::Effect::ask && !rule->is_fallback) {
      asks.push_back(matches);
      forbids.push_back(should::all({matches, spent}));
    } else {
      (rule->is_fallback ? fallbacks : allows).push_back(should::all({matches, should::fail(spent)}));
      claims.push_back(matches);
    }
  }
  const ConditionPtr not_forbidden = should::fail(should::any(forbids));
  const ConditionPtr asked = should::any(asks);
  const ConditionPtr allowed = should::any({should::any(allows), should::fail(should::any(claims))});
  return {should::all({not_forbidden, should::fail(asked), allowed}),
          should::all({not_forbidden, should::any({asked, allowed, should::any(fallbacks)})})};
}

}  // namespace

Rules rules_near(const policy::Layer& layer, const Rule& rule) {
  Rules near;
  if (!rule.tool_pattern) {
    layer.for_tool(rule.tool_prefix, [&](const Rule& other) { near.push_back(&other); });
    std::sort(near.begin(), near.end());
    return near;
  }
  for (const Rule& other : layer.rules()) {
    if (other.may_share_a_tool(rule)) near.push_back(&other);
  }
  return near;
}

ConditionPtr is_situation() {
  namespace should = policy::should;
  return should::all({should::have_type(Json::Type::object), should::have_required("tool"),
                      should::have_required("arguments"), should::have_required("tainted"),
                      should::have_member("tool", should::have_type(Json::Type::string)),
                      should::have_member("arguments", should::have_type(Json::Type::object)),
                      should::have_member("tainted", should::have_type(Json::Type::boolean))});
}

ConditionPtr matches_rule(const Rule& rule) {
  namespace should = policy::should;
  const ConditionPtr tool =
      rule.tool_pattern ? should::match(rule.tool_pattern, "") : should::be_one_of({rule.tool_prefix});
  const ConditionPtr taint = rule.when_tainted ? should::be_one_of({*rule.when_tainted}) : should::always();
  return should::all({should::have_member("tool", tool), should::have_member("tainted", taint),
                      should::have_member("arguments", rule.condition)});
}

ConditionPtr matches_any_rule(const Rules& rules) {
  std::vector<ConditionPtr> options;
  options.reserve(rules.size());
  for (const Rule* rule : rules) options.push_back(matches_rule(*rule));
  return policy::should::any(std::move(options));
}

ConditionPtr free_flag(std::size_t number) {
  return policy::should::have_required(fmt::format("used up {}", number));
}

Grant grant_of(const policy::Policy& policy, const Rules& task, const Rules& organisation,
               const UsedUp& used_up) {
  const Grant own = grant_of_layer(task, true, used_up);
  const Grant above = grant_of_layer(organisation, policy.organisation().has_allow(), used_up);
  return {policy::should::all({own.allows, above.allows}),
          policy::should::all({own.lets_through, above.lets_through})};
}

}  // namespace cofferdam::prover
