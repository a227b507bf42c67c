#include "policy/authoring/explain.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/conditions/later.hpp"
#include "policy/conditions/mismatch.hpp"
#include "policy/rules/layer.hpp"

namespace cofferdam::policy {
namespace {

std::string condition_in_words(const Json& condition, bool grants);

std::string members_in_words(const Json& table, bool grants) {
  std::vector<std::string> parts;
  for (const auto& [name, condition] : table.members())
    parts.push_back("`" + name + "` " + condition_in_words(condition, grants));
  return join(parts, " and ");
}

std::string origin_in_words(const std::string& origin) {
  if (origin == "task") return "comes from the task";
  return origin == "trusted" ? "comes from the task or a trusted result" : "comes from no trusted source";
}

std::string url_in_words(const Json& url, bool grants) {
  const auto listed = [](const Json& value) {
    return value.is_string() ? value.text() : join(value.texts(), " or ");
  };
  std::string text = "is a URL on `" + listed(url["host"]) + "`";
  if (url.find("scheme") != nullptr || grants)
    text += ", with the scheme " + (url.find("scheme") != nullptr ? listed(url["scheme"]) : "https");
  if (url.find("port") != nullptr) text += ", on port " + url["port"].dump();
  if (url.find("path") != nullptr) text += ", with the path `" + listed(url["path"]) + "`";
  return grants && url["query"] == Json(false) ? text + ", with no query" : text;
}

std::string later_in_words(const Json& written) {
  const Later later = Later::read(written).value_or(Later());
  std::string known = "is one of " + written["values"].dump();
  if (later.room() == 0) return known;
  return fmt::format(
      "{}is {} yet to be taken from a result of {}{}{}", later.values.empty() ? "" : known + ", or ",
      later.room() == 1 ? "one value" : fmt::format("one of up to {} values", later.room()), later.tool,
      later.args.members().empty() ? "" : " where " + members_in_words(later.args, true),
      later.what.empty() ? "" : " (" + later.what + ")");
}

/// Empty for a key that only qualifies the others.
std::string operator_in_words(const std::string& key, const Json& operand, bool grants) {
  if (key == "one_of") return "is one of " + operand.dump();
  if (key == "glob") return "matches `" + operand.text() + "`";
  if (key == "regex") return "matches the regex `" + operand.text() + "`";
  if (key == "under") return "lies under `" + operand.text() + "`";
  if (key == "beneath") return "lies beneath `" + operand.text() + "`";
  if (key == "url") return url_in_words(operand, grants);
  if (key == "later") return later_in_words(operand);
  if (key == "places")
    return operand.items().empty() ? "names no place" : "names no place but " + operand.dump();
  if (key == "min_items" || key == "max_items") {
    return (key == "min_items" ? "has at least " : "has at most ") +
           counted(static_cast<std::size_t>(operand.to_int().value_or(0)), "item");
  }
  if (key == "min" || key == "max") return (key == "min" ? "is at least " : "is at most ") + operand.dump();
  if (key == "each")
    return (grants ? "has only items of which each " : "has an item that ") +
           condition_in_words(operand, grants);
  if (key == "any") return grants ? "is anything" : "is present";
  if (key == "absent") return "is absent";
  if (key == "from") return origin_in_words(operand.text());
  if (key == "fields") return "is an object in which (" + members_in_words(operand, grants) + ")";
  if (key == "not") return "is not one that (" + condition_in_words(operand, !grants) + ")";
  if (key == "schema") return "passes the schema " + operand.dump();
  if (key == "optional" && !operand.is_bool()) return condition_in_words(operand, grants);
  if (key != "any_of") return {};
  std::vector<std::string> options;
  for (const Json& option : operand.items()) options.push_back(condition_in_words(option, grants));
  return "(" + join(options, ", or ") + ")";
}

std::string condition_in_words(const Json& condition, bool grants) {
  if (!condition.is_object()) return "is " + condition.dump();
  std::vector<std::string> parts;
  for (const auto& [key, operand] : condition.members()) {
    if (std::string words = operator_in_words(key, operand, grants); !words.empty())
      parts.push_back(std::move(words));
  }
  std::string text = parts.empty() ? "is anything" : join(parts, " and ");
  if (condition["other_fields"].is_true()) text += " with any other fields";
  const Json* optional = condition.find("optional");
  return optional != nullptr && *optional != Json(false) ? text + " (or is absent)" : text;
}

std::vector<const Rule*> rules_by_precedence(const Policy& policy) {
  std::vector<const Rule*> rules;
  for (const Layer* layer : {&policy.organisation(), &policy.task()}) {
    const auto start = std::ssize(rules);
    for (const Rule& rule : layer->rules()) rules.push_back(&rule);
    std::stable_sort(rules.begin() + start, rules.end(), [](const Rule* left, const Rule* right) {
      return std::pair(left->is_fallback, left->effect) < std::pair(right->is_fallback, right->effect);
    });
  }
  return rules;
}

std::string outcome_in_words(const Rule& rule, const Call& call, const Facts& facts) {
  if (rule.matches(call.arguments, facts))
    return rule.is_used_up(facts) ? "matches, but is used up" : "matches";
  if (rule.when_tainted == !facts.tainted)
    return facts.tainted ? "does not match: the run is tainted" : "does not match: the run is untainted";
  std::string text = "does not match: ";
  append_mismatch(text, *rule.condition, call.arguments, facts.provenance);
  return text;
}

}  // namespace

std::string describe_rule(const Json& rule) {
  const bool grants = rule["effect"].text() == "allow";
  const Json& args = rule["args"];
  std::string text = rule["effect"].text() + " " + rule["tool"].text();
  if (!args.members().empty()) text += " if " + members_in_words(args, grants);
  if (rule.find("schema") != nullptr) text += " if the arguments pass the schema " + rule["schema"].dump();
  if (grants && args.is_object() && !rule["other_args"].is_true()) {
    if (args.members().empty()) text += " with no arguments";
  } else if (args.members().empty() && rule.find("schema") == nullptr) {
    text += " with any arguments";
  } else if (grants && args.is_object()) {
    text += ", with any other arguments";
  }
  if (rule["when"].is_string()) text += ", while the run is " + rule["when"].text();
  if (rule["fallback"].is_true()) text += ", where no other rule matches";
  if (const auto limit = rule["max_uses"].to_int())
    text += ", at most " + counted(static_cast<std::size_t>(*limit), "time");
  return printable(text);
}

Json RuleAccount::to_json() const {
  Json object = Json::object({{"rule", rule}, {"description", description}});
  return outcome.empty() ? object : object.set("outcome", outcome);
}

std::vector<RuleAccount> explain(const Policy& policy) {
  std::vector<RuleAccount> accounts;
  for (const Rule* rule : rules_by_precedence(policy))
    accounts.push_back({rule->name, describe_rule(rule->written)});
  return accounts;
}

std::vector<RuleAccount> explain(const Policy& policy, const Call& call, const Facts& facts) {
  std::vector<RuleAccount> accounts;
  for (const Rule* rule : rules_by_precedence(policy)) {
    if (rule->names(call.tool))
      accounts.push_back({rule->name, describe_rule(rule->written), outcome_in_words(*rule, call, facts)});
  }
  return accounts;
}

}  // namespace cofferdam::policy
