// The decision: a forbid wins, then an ask, then an allow, then a fallback, and no match is a denial.
#include <algorithm>
#include <utility>

#include "base/text/text.hpp"
#include "policy/conditions/mismatch.hpp"
#include "policy/rules/layer.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {
namespace {

/// Room for a usual reason, so that writing one allocates once.
constexpr std::size_t usual_reason_size = 192;

void add_counter(std::vector<std::string>& counters, const std::string& counter) {
  if (std::find(counters.begin(), counters.end(), counter) == counters.end()) counters.push_back(counter);
}

/// What the rules of one layer make of one call.
class LayerJudge {
 public:
  LayerJudge(const Layer& layer, std::string_view tool, const Json& arguments, const Facts& facts)
      : layer_(layer), tool_(tool), arguments_(arguments), facts_(facts) {
    layer.for_tool(tool, [this](const Rule& rule) { consider(rule); });
  }

  [[nodiscard]] bool matched() const { return forbid_ || ask_ || allow_ || fallback_ || used_up_; }

  Decision decision() && {
    if (forbid_ != nullptr) {
      if (forbid_->max_uses) return {Effect::deny, forbid_->name, used_up_reason(*forbid_)};
      return {Effect::deny, forbid_->name, stated_reason(*forbid_, "forbids this call")};
    }
    if (ask_ != nullptr) return granted(*ask_, stated_reason(*ask_, "needs approval for this call"));
    if (allow_ != nullptr) return {Effect::allow, allow_->name, {}, std::move(counters_)};
    if (fallback_ != nullptr) {
      return granted(*fallback_, shortfall() + " " + stated_reason(*fallback_, "asks for approval instead"));
    }
    return {Effect::deny, used_up_ != nullptr ? used_up_->name : std::string(), shortfall()};
  }

 private:
  /// The earliest rule of each kind is the one reported, wherever the index met it.
  static void keep_earliest(const Rule*& kept, const Rule& rule) {
    if (kept == nullptr || &rule < kept) kept = &rule;
  }

  void consider(const Rule& rule) {
    if (rule.effect == Effect::allow) {
      keep_earliest(first_candidate_, rule);
      ++candidates_;
      if (allow_ != nullptr && allow_ < &rule && !rule.max_uses) return;
    }
    if (!rule.matches(arguments_, facts_)) return;
    if (rule.max_uses) add_counter(counters_, rule.counter);
    const bool is_ask = rule.effect == Effect::ask && !rule.is_fallback;
    if (rule.is_used_up(facts_)) {
      // An ask that has run out must not give way to an allow.
      keep_earliest(is_ask ? forbid_ : used_up_, rule);
    } else if (rule.effect == Effect::ask) {
      keep_earliest(is_ask ? ask_ : fallback_, rule);
    } else {
      keep_earliest(rule.effect == Effect::allow ? allow_ : forbid_, rule);
    }
  }

  Decision granted(const Rule& rule, std::string reason) {
    return {rule.effect, rule.name, std::move(reason), std::move(counters_)};
  }

  static std::string stated_reason(const Rule& rule, std::string_view verdict) {
    if (!rule.reason.empty()) return rule.reason;
    const std::string_view doubt =
        rule.written["args"].members().empty()
            ? ""
            : " An argument that it names also matches when absent or of another type.";
    const std::string because =
        rule.condition->is_always() ? "" : ", whose arguments " + rule.condition->phrase;
    return fmt::format("The rule {} {}{}.{}", rule.name, verdict, because, doubt);
  }

  static std::string used_up_reason(const Rule& rule) {
    return fmt::format("The rule {} is used up: its `max_uses` is {}.", rule.name, *rule.max_uses);
  }

  [[nodiscard]] const Rule& nearest_allow() const {
    const Rule* nearest = first_candidate_;
    if (candidates_ == 1) return *nearest;
    std::size_t fewest = SIZE_MAX;
    layer_.for_tool(tool_, [&](const Rule& rule) {
      if (rule.effect != Effect::allow) return;
      const std::size_t faults = count_mismatches(*rule.condition, arguments_, facts_.provenance);
      if (faults < fewest || (faults == fewest && &rule < nearest)) nearest = &rule;
      fewest = std::min(fewest, faults);
    });
    return *nearest;
  }

  /// Why no allow rule applies, and the smallest change after which one would.
  [[nodiscard]] std::string shortfall() const {
    if (used_up_ != nullptr) return used_up_reason(*used_up_);
    std::string text;
    text.reserve(usual_reason_size);
    if (candidates_ == 0) {
      text.append("No rule allows the tool `").append(printable(tool_, 120));
      text.append("`; the policy needs an allow rule for it.");
      return text;
    }
    const Rule& nearest = nearest_allow();
    text.append("No rule allows this call. To pass the rule ").append(nearest.name).append(", ");
    if (nearest.when_tainted.value_or(facts_.tainted) != facts_.tainted) {
      text.append(facts_.tainted ? "the run must not have read untrusted content"
                                 : "the run must be tainted");
    } else {
      append_mismatch(text, *nearest.condition, arguments_, facts_.provenance);
    }
    text += '.';
    if (!nearest.reason.empty()) text.append(" ").append(nearest.reason);
    return text;
  }

  const Layer& layer_;
  std::string_view tool_;
  const Json& arguments_;
  const Facts& facts_;

  const Rule* forbid_ = nullptr;
  const Rule* ask_ = nullptr;
  const Rule* allow_ = nullptr;
  const Rule* fallback_ = nullptr;
  const Rule* used_up_ = nullptr;
  const Rule* first_candidate_ = nullptr;  ///< Of the allow rules for the tool, matching or not.
  std::size_t candidates_ = 0;
  std::vector<std::string> counters_;
};

}  // namespace

Decision stricter(Decision first, Decision second) {
  if (second.effect < first.effect) std::swap(first, second);
  if (first.effect == Effect::deny) return first;
  for (const std::string& counter : second.counters) add_counter(first.counters, counter);
  return first;
}

Decision decide(const Policy& policy, std::string_view tool, const Json& arguments, const Facts& facts) {
  if (arguments.is_null()) return decide(policy, tool, Json::object(), facts);
  if (!arguments.is_object()) {
    return {.reason = fmt::format("The arguments must be an object, not {}.", arguments.type_name())};
  }
  LayerJudge task(policy.task(), tool, arguments, facts);
  if (policy.organisation().rules().empty()) return std::move(task).decision();

  Decision own = std::move(task).decision();
  LayerJudge judge(policy.organisation(), tool, arguments, facts);
  if (!judge.matched() && !policy.organisation().has_allow()) return own;
  Decision above = std::move(judge).decision();
  if (above.effect == Effect::allow) return stricter(std::move(own), std::move(above));
  // On a tie the organisation's reason is given, since no change to the task's rules would help.
  above.reason.insert(0, "By the organisation's rules: ");
  return stricter(std::move(above), std::move(own));
}

}  // namespace cofferdam::policy
