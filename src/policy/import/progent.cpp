// In Progent the first match wins, and here the strictest. So each rule leaves out the calls that an earlier,
// kinder rule takes.
#include <algorithm>

#include "base/text/text.hpp"
#include "policy/conditions/schema_form.hpp"
#include "policy/import/import.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {
namespace {

struct ProgentRule {
  double priority;
  Effect effect;
  Json schema;
};

/// Progent checks an argument only if it is present, and lets unnamed ones pass, as `properties` does.
Json progent_schema(Json properties) {
  return Json::object({{"properties", std::move(properties)}});
}

Result<Json> progent_condition(const std::string& argument, const Json& condition) {
  Json schema = condition.is_string()
                    ? Json::object({{"type", "string"}, {"pattern", "^(?:" + condition.text() + ")"}})
                    : condition;
  PatternCompiler patterns;
  TRY(read_schema(progent_schema(Json::object({{argument, schema}})), patterns));
  return schema;
}

Status read_progent_rule(const Json& written, const std::string& place, std::vector<ProgentRule>& rules,
                         Imported& imported) {
  const std::vector<Json>& fields = written.items();
  if (fields.size() < 4 || !fields[0].is_number() || (fields[1] != 0 && fields[1] != 1) ||
      !fields[2].is_object() || (fields[3] != 0 && fields[3] != 1 && fields[3] != 2)) {
    return bad_value(written, "{} is not [priority, effect (0 or 1), conditions, fallback (0, 1 or 2)]",
                     place);
  }
  const auto note = [&](const std::string& text) { imported.not_carried.push_back(place + ": " + text); };
  const bool allows = fields[1] == 0;
  Effect effect = fields[3] == 2 ? Effect::ask : Effect::deny;
  if (allows) effect = Effect::allow;
  if (fields[3] == 1) note("fallback 1 ends the agent; here the call is denied and the agent goes on");
  if (allows && fields[3] == 2)
    note("fallback 2 on an allow; a call that no rule takes is denied without asking");
  if (fields.size() > 4) note("the fields after the fallback are left out");

  Json properties = Json::object();
  for (const auto& [argument, condition] : fields[2].members()) {
    const Result<Json> schema = progent_condition(argument, condition);
    if (schema) {
      properties.set(argument, *schema);
      continue;
    }
    note(fmt::format("`{}`: {}; {}", printable(argument, 80), schema.error().message,
                     allows ? "the rule is left out" : "the rule forbids whatever that argument is"));
    if (allows) return {};
    effect = Effect::deny;
  }
  rules.push_back({fields[0].to_double(), effect, progent_schema(std::move(properties))});
  return {};
}

void add_progent_rules(const std::string& tool, std::vector<ProgentRule> rules, Imported& imported) {
  std::stable_sort(rules.begin(), rules.end(), [](const ProgentRule& left, const ProgentRule& right) {
    return std::pair(left.priority, left.effect == Effect::allow) <
           std::pair(right.priority, right.effect == Effect::allow);
  });
  for (auto rule = rules.begin(); rule != rules.end(); ++rule) {
    Json kinder;
    for (auto earlier = rules.begin(); earlier != rule; ++earlier) {
      if (earlier->effect > rule->effect) kinder.push(earlier->schema);
    }
    Json schema = rule->schema;
    if (kinder.is_array()) schema.set("not", Json::object({{"anyOf", std::move(kinder)}}));
    imported.rules.push(
        Json::object({{"effect", rule->effect == Effect::deny ? "forbid" : name_of(rule->effect)},
                      {"tool", escape_glob(tool)},
                      {"schema", std::move(schema)}}));
  }
}

}  // namespace

Result<Imported> import_progent(const Json& document) {
  if (!document.is_object())
    return bad_value(document, "a Progent policy is an object with a list of rules for each tool");
  Imported imported;
  for (const auto& [tool, list] : document.members()) {
    if (tool.empty() || !list.is_array())
      return bad_value(list, "`{}` must be a tool with a list of rules", printable(tool, 80));
    std::vector<ProgentRule> rules;
    for (std::size_t index = 0; index < list.items().size(); ++index) {
      TRY(read_progent_rule(list.items()[index], fmt::format("{}[{}]", printable(tool, 80), index), rules,
                            imported));
    }
    add_progent_rules(tool, std::move(rules), imported);
  }
  return imported;
}

}  // namespace cofferdam::policy
