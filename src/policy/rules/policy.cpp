#include "policy/rules/policy.hpp"

#include <algorithm>
#include <utility>

#include "base/json/fields.hpp"
#include "base/text/text.hpp"
#include "policy/rules/layer.hpp"

namespace cofferdam::policy {
namespace {

constexpr std::string_view task_list = "rules";
constexpr std::string_view organisation_list = "organisation";

Json as_json_list(std::vector<Json> items) {
  Json list = Json::array();
  list.items() = std::move(items);
  return list;
}

std::vector<Json> rules_of_both(const Layer& first, const Layer& second) {
  std::vector<Json> rules = first.written();
  for (const Rule& rule : second.rules()) rules.push_back(rule.written);
  return rules;
}

struct ToolReach {
  bool granted = false;
  bool always_forbidden = false;
};

ToolReach reach_of(const Layer& layer, std::string_view tool) {
  ToolReach reach;
  layer.for_tool(tool, [&](const Rule& rule) {
    if (rule.effect != Effect::deny) {
      reach.granted = reach.granted || (!rule.condition->is_never() && rule.max_uses != 0U);
    } else if (rule.condition->is_always() && !rule.when_tainted) {
      reach.always_forbidden = true;
    }
  });
  return reach;
}

}  // namespace

std::string_view name_of(Effect effect) {
  if (effect == Effect::allow) return "allow";
  return effect == Effect::ask ? "ask" : "deny";
}

Result<Call> Call::from_json(const Json& value) {
  if (!value["tool"].is_string()) {
    return bad_value(value, R"(a call needs a `tool`, as in {{"tool": "NAME", "arguments": {{}}}})");
  }
  if (value.find("arguments") == nullptr) {
    // Judging such a call as if it had no arguments would answer a different question.
    for (const Json::Member& member : value.members()) {
      if (member.first != "args" && did_you_mean(member.first, {"arguments"}).empty()) continue;
      return bad_value(value, "a call has no `{}`; did you mean `arguments`?", printable(member.first, 40));
    }
  }
  const Json& arguments = value["arguments"];
  return Call{value["tool"].text(), arguments.is_null() ? Json::object() : arguments};
}

Json Call::to_json() const {
  return Json::object({{"tool", tool}, {"arguments", arguments.is_null() ? Json::object() : arguments}});
}

Json Decision::to_json() const {
  return Json::object(
      {{"decision", name_of(effect)}, {"rule", rule.empty() ? Json() : Json(rule)}, {"reason", reason}});
}

Policy::Policy() : task_(std::make_shared<const Layer>()), organisation_(task_) {}

Result<Policy> Policy::parse(const Json& document) {
  if (!document.is_object()) {
    return bad_value(document, R"(a policy must be an object, as in {{"rules": []}}, not {})",
                     document.type_name());
  }
  Fields fields(document, "a policy");
  const std::vector<Json>& rules = fields.list(task_list);
  const std::vector<Json>& organisation = fields.list(organisation_list);
  fields.text("$schema");
  TRY(fields.finish());
  Policy policy = TRY(from_rules(rules));
  policy.organisation_ = TRY(Layer::read(organisation, organisation_list));
  return policy;
}

Result<Policy> Policy::from_rules(const std::vector<Json>& rules) {
  Policy policy;
  policy.task_ = TRY(Layer::read(rules, task_list));
  return policy;
}

Policy Policy::under(const Policy& organisation) const {
  // Read again for the names and counters of their new place. They were read before, so only a limit on the
  // whole can fail now, and then everything is denied.
  auto layer =
      Layer::read(rules_of_both(organisation.organisation(), organisation.task()), organisation_list);
  if (!layer) return {};
  Policy layered = *this;
  layered.organisation_ = *std::move(layer);
  return layered;
}

Result<Policy> Policy::with_rules_of(const Policy& other) const {
  Policy joined = TRY(from_rules(rules_of_both(task(), other.task())));
  joined.organisation_ = organisation_;
  return joined;
}

Json Policy::to_json() const {
  Json document = Json::object().set(task_list, as_json_list(task_->written()));
  if (!organisation_->rules().empty())
    document.set(organisation_list, as_json_list(organisation_->written()));
  return document;
}

bool Policy::may_call(std::string_view tool) const {
  const ToolReach own = reach_of(*task_, tool);
  const ToolReach above = reach_of(*organisation_, tool);
  return own.granted && !own.always_forbidden && !above.always_forbidden &&
         (above.granted || !organisation_->has_allow());
}

bool Policy::uses_provenance() const {
  const auto asks = [](const Rule& rule) { return rule.condition->uses_provenance; };
  return std::any_of(task_->rules().begin(), task_->rules().end(), asks) ||
         std::any_of(organisation_->rules().begin(), organisation_->rules().end(), asks);
}

}  // namespace cofferdam::policy
