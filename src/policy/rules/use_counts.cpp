#include <algorithm>
#include <set>
#include <utility>

#include "base/text/text.hpp"
#include "policy/rules/layer.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {
namespace {

/// The limited rules of `layer` that `other` does not have under the same counter and tool.
std::vector<const Rule*> limited_rules_only_in(const Layer& layer, const Layer& other) {
  std::set<std::pair<std::string, std::string>> shared;
  for (const Rule& rule : other.rules()) {
    if (rule.max_uses) shared.emplace(rule.counter, rule.written["tool"].text());
  }
  std::vector<const Rule*> rules;
  for (const Rule& rule : layer.rules()) {
    if (rule.max_uses && !shared.contains({rule.counter, rule.written["tool"].text()}))
      rules.push_back(&rule);
  }
  return rules;
}

}  // namespace

void UseCounts::record(const Decision& decision, std::uint64_t times) {
  for (const std::string& counter : decision.counters) counts_[counter] += times;
}

void UseCounts::carry_over(const Policy& before, const Policy& after) {
  const UseCounts earlier = *this;
  for (const auto layer : {&Policy::task, &Policy::organisation}) {
    const std::vector<const Rule*> dropped = limited_rules_only_in((before.*layer)(), (after.*layer)());
    for (const Rule* added : limited_rules_only_in((after.*layer)(), (before.*layer)())) {
      std::set<std::string> inherited;
      for (const Rule* rule : dropped) {
        if (rule->may_share_a_tool(*added)) inherited.insert(rule->counter);
      }
      std::uint64_t uses = 0;
      for (const std::string& counter : inherited) uses += earlier.count(counter);
      counts_[added->counter] = std::max(count(added->counter), uses);
    }
  }
}

std::uint64_t UseCounts::count(std::string_view counter) const {
  const auto found = counts_.find(counter);
  return found == counts_.end() ? 0 : found->second;
}

Json UseCounts::to_json() const {
  Json object = Json::object();
  for (const auto& [counter, uses] : counts_) object.members().emplace_back(counter, uses);
  return object;
}

Result<UseCounts> UseCounts::from_json(const Json& value) {
  if (!value.is_object()) return bad_value(value, "use counts must be an object, not {}", value.type_name());
  UseCounts uses;
  for (const auto& [counter, written] : value.members()) {
    const std::int64_t count = written.to_int().value_or(-1);
    if (count < 0) return bad_value(written, "the use count of `{}` is no count", printable(counter, 80));
    uses.counts_[counter] = static_cast<std::uint64_t>(count);
  }
  return uses;
}

}  // namespace cofferdam::policy
