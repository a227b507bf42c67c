#include "policy/rules/layer.hpp"

#include <set>
#include <utility>

namespace cofferdam::policy {

Layer::Layer(std::vector<Rule> rules) : rules_(std::move(rules)) {
  std::set<Affix> affixes;
  for (const Rule& rule : rules_) {
    has_allow_ = has_allow_ || rule.effect == Effect::allow;
    if (!rule.tool_pattern) {
      by_name_[rule.tool_prefix].push_back(&rule);
      continue;
    }
    const bool is_suffix = rule.tool_suffix.size() > rule.tool_prefix.size();
    const std::string& key = is_suffix ? rule.tool_suffix : rule.tool_prefix;
    by_affix_[is_suffix][key].push_back(&rule);
    affixes.insert({key.size(), is_suffix});
  }
  affixes_.assign(affixes.begin(), affixes.end());
}

Result<std::shared_ptr<const Layer>> Layer::read(const std::vector<Json>& rules, std::string_view list) {
  if (rules.size() > max_rules) return bad_value(rules[max_rules], "there are more than {} rules", max_rules);
  PatternCompiler patterns;
  std::vector<Rule> compiled;
  compiled.reserve(rules.size());
  for (const Json& rule : rules) compiled.push_back(TRY(Rule::read(rule, list, compiled.size(), patterns)));
  return std::make_shared<const Layer>(std::move(compiled));
}

std::vector<Json> Layer::written() const {
  std::vector<Json> list;
  list.reserve(rules_.size());
  for (const Rule& rule : rules_) list.push_back(rule.written);
  return list;
}

}  // namespace cofferdam::policy
