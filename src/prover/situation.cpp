#include "prover/situation.hpp"

#include <algorithm>

namespace cofferdam::prover {
namespace {

/// Mirrors `LayerJudge` in policy/decide.cpp. A layer that is not `closed` passes what it does not mention.
Grant grant_of_layer(const Rules& rules, bool closed, const UsedUp& used_up) {
  namespace must = policy::must;
  std::vector<ConditionPtr> forbids;
  std::vector<ConditionPtr> asks;
  std::vector<ConditionPtr> allows;
  std::vector<ConditionPtr> fallbacks;
  std::vector<ConditionPtr> claims = {closed ? must::always() : must::never()};
  for (const Rule* rule : rules) {
    const ConditionPtr matches = matches_rule(*rule);
    ConditionPtr spent = rule->max_uses == 0U ? must::always() : must::never();
    if (const auto flag = used_up.find(rule); flag != used_up.end()) spent = flag->second;
    if (rule->effect == policy::Effect::deny) {
      forbids.push_back(matches);
    } else if (rule->effect == policy::Effect::ask && !rule->is_fallback) {
      asks.push_back(matches);
      forbids.push_back(must::all({matches, spent}));
    } else {
      (rule->is_fallback ? fallbacks : allows).push_back(must::all({matches, must::fail(spent)}));
      claims.push_back(matches);
    }
  }
  const ConditionPtr not_forbidden = must::fail(must::any(forbids));
  const ConditionPtr asked = must::any(asks);
  const ConditionPtr allowed = must::any({must::any(allows), must::fail(must::any(claims))});
  return {must::all({not_forbidden, must::fail(asked), allowed}),
          must::all({not_forbidden, must::any({asked, allowed, must::any(fallbacks)})})};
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
  namespace must = policy::must;
  return must::all({must::have_type(Json::Type::object), must::have_required("tool"),
                    must::have_required("arguments"), must::have_required("tainted"),
                    must::have_member("tool", must::have_type(Json::Type::string)),
                    must::have_member("arguments", must::have_type(Json::Type::object)),
                    must::have_member("tainted", must::have_type(Json::Type::boolean))});
}

ConditionPtr matches_rule(const Rule& rule) {
  namespace must = policy::must;
  const ConditionPtr tool =
      rule.tool_pattern ? must::match(rule.tool_pattern, "") : must::be_one_of({rule.tool_prefix});
  const ConditionPtr taint = rule.when_tainted ? must::be_one_of({*rule.when_tainted}) : must::always();
  return must::all({must::have_member("tool", tool), must::have_member("tainted", taint),
                    must::have_member("arguments", rule.condition)});
}

ConditionPtr matches_any_rule(const Rules& rules) {
  std::vector<ConditionPtr> options;
  options.reserve(rules.size());
  for (const Rule* rule : rules) options.push_back(matches_rule(*rule));
  return policy::must::any(std::move(options));
}

ConditionPtr free_flag(std::size_t number) {
  return policy::must::have_required(fmt::format("used up {}", number));
}

Grant grant_of(const policy::Policy& policy, const Rules& task, const Rules& organisation,
               const UsedUp& used_up) {
  const Grant own = grant_of_layer(task, true, used_up);
  const Grant above = grant_of_layer(organisation, policy.organisation().has_allow(), used_up);
  return {policy::must::all({own.allows, above.allows}),
          policy::must::all({own.lets_through, above.lets_through})};
}

}  // namespace cofferdam::prover
