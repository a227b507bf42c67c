#include "policy/rules/rule.hpp"

#include "base/json/fields.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "policy/conditions/operands.hpp"
#include "policy/conditions/schema_form.hpp"
#include "policy/conditions/short_form.hpp"
#include "policy/rules/stray_text.hpp"

namespace cofferdam::policy {
namespace {

Result<ConditionPtr> read_rule_condition(const Json& rule, Effect effect, PatternCompiler& patterns) {
  const Json* args = rule.find("args");
  const Json* schema = rule.find("schema");
  if (args != nullptr && schema != nullptr) return bad_value(rule, "give `args` or `schema`, not both");
  if (args == nullptr && rule.find("other_args") != nullptr &&
      (schema != nullptr || !rule["other_args"].is_true())) {
    return bad_value(rule, "`other_args` goes with `args`");
  }
  if (schema != nullptr) return read_schema(*schema, patterns);
  if (args == nullptr) return should::always();
  const Doubt doubt = effect == Effect::allow ? Doubt::fails : Doubt::matches;
  return read_args(*args, doubt, rule["other_args"].is_true(), patterns);
}

Result<Rule> read_rule_fields(const Json& written, std::string_view list, PatternCompiler& patterns) {
  if (!written.is_object()) return bad_value(written, "a rule must be a table, not {}", written.type_name());
  for (const auto& [key, value] : written.members()) {
    // Read as absent, a null `args` or `max_uses` would lift the restriction.
    if (value.is_null()) return bad_value(value, "`{}` must not be null; leave it out", printable(key, 80));
  }
  Rule rule{.written = written};
  Fields fields(written, "a rule");
  const auto effect = fields.choice("effect", {"allow", "ask", "forbid"});
  const Glob tool = Glob::parse(fields.required_text("tool"));
  rule.name = printable(fields.text("id").value_or(""), 200);
  rule.reason = printable(fields.text("reason").value_or(""), 2000);
  rule.is_fallback = fields.flag("fallback").value_or(false);
  rule.max_uses = fields.integer("max_uses", 0, max_use_limit);
  if (const auto when = fields.choice("when", {"untainted", "tainted"}))
    rule.when_tainted = *when == "tainted";
  fields.value("args");
  fields.value("schema");
  fields.flag("other_args");
  TRY(fields.finish());

  if (!effect) return bad_value(written, "a rule needs an `effect`: \"allow\", \"ask\" or \"forbid\"");
  if (*effect != "forbid") rule.effect = *effect == "allow" ? Effect::allow : Effect::ask;
  if (rule.is_fallback && rule.effect != Effect::ask)
    return bad_value(written, "only an `ask` can be a `fallback`");
  if (rule.max_uses && rule.effect == Effect::deny)
    return bad_value(written, "a `forbid` cannot have `max_uses`");

  TRY(check_name(written["tool"].text(), written["tool"]));
  TRY(check_args_text(written["args"], rule.effect != Effect::allow && !rule.is_fallback));
  TRY(check_schema_text(written["schema"], rule.effect != Effect::allow && !rule.is_fallback));

  rule.tool_prefix = tool.pieces.front();
  rule.tool_suffix = tool.pieces.back();
  if (!tool.is_plain()) {
    rule.tool_pattern = TRY(compile_written(patterns, written["tool"], tool.to_regex(), Extent::whole));
  }
  rule.condition = TRY(read_rule_condition(written, rule.effect, patterns));
  if (rule.condition->weight > max_condition_weight) {
    return bad_value(written, "the rule has more than {} conditions, counting each `$ref` in full",
                     max_condition_weight);
  }
  if (rule.max_uses) {
    rule.counter =
        fmt::format("{}:{}", list, rule.name.empty() ? sha256_hex(rule.meaning()) : "id:" + rule.name);
  }
  return rule;
}

}  // namespace

Result<Rule> Rule::read(const Json& written, std::string_view list, std::size_t index,
                        PatternCompiler& patterns) {
  Result<Rule> rule = read_rule_fields(written, list, patterns);
  const std::string place = fmt::format("{}[{}]", list, index);
  if (!rule) return Failure(rule.error().within(place));
  if (rule->name.empty()) rule->name = place;
  return rule;
}

bool Rule::may_share_a_tool(const Rule& other) const {
  if (!tool_pattern) return other.names(tool_prefix);
  if (!other.tool_pattern) return names(other.tool_prefix);
  return (tool_prefix.starts_with(other.tool_prefix) || other.tool_prefix.starts_with(tool_prefix)) &&
         (tool_suffix.ends_with(other.tool_suffix) || other.tool_suffix.ends_with(tool_suffix));
}

std::string Rule::meaning() const {
  Json essence = written;
  for (const char* key : {"id", "reason", "max_uses"}) essence.erase(key);
  return essence.canonical();
}

}  // namespace cofferdam::policy
