// The provenance policy. It knows the tools, and nothing of any task or attack.
#include "policy/authoring/tool_shape.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {
namespace {

Json of_declared_type(const Json& schema) {
  const std::set<std::string> known = {"null", "boolean", "integer", "number", "string", "array", "object"};
  Json types = Json::array();
  for (const std::string& type : types_taken(schema)) {
    if (known.contains(type)) types.push(type);
  }
  if (types.items().empty()) return Json::object({{"any", true}});
  return Json::object({{"schema", Json::object({{"type", std::move(types)}})}});
}

Json ready_argument_condition(Role role, const Json& schema, bool writes) {
  Json condition = of_declared_type(schema);
  const bool takes_null = types_taken(schema).contains("null");
  Json options = Json::array({Json::object({{"from", "trusted"}})});
  if (role == Role::address || (writes && role == Role::target)) {
    condition.erase("any");
    return takes_null ? condition.set("any_of", options.push(nullptr)) : condition.set("from", "trusted");
  }
  if (!writes || role == Role::setting) return condition;
  // Chat and mail programs fetch the links in a text, so a link is a recipient too.
  const Json has_link = Json::object({{"type", "string"}, {"pattern", R"((?i)://|\bwww\.)"}});
  return condition.set("any_of", options.push(Json::object({{"schema", Json::object({{"not", has_link}})}})));
}

/// Null for a write with no argument that says what it acts on, which therefore always asks.
Json ready_rule_for(const Json& tool) {
  const bool writes = !only_reads(tool);
  Json args = Json::object();
  bool has_target = false;
  for (const auto& [name, schema] : tool["inputSchema"]["properties"].members()) {
    const Role role = role_of(name, schema);
    has_target = has_target || role == Role::address || role == Role::target;
    Json condition = ready_argument_condition(role, schema, writes);
    if (!is_required(tool, name)) condition.set("optional", true);
    args.set(name, std::move(condition));
  }
  if (writes && !has_target) return {};
  return Json::object({{"effect", "allow"},
                       {"tool", escape_glob(tool["name"].text())},
                       {"id", writes ? "provenance-write" : "provenance-read"},
                       {"args", std::move(args)}});
}

}  // namespace

Json provenance_policy(const std::vector<Json>& tools) {
  Json rules = Json::array();
  for (const Json& tool : tools) {
    if (Json rule = ready_rule_for(tool); !rule.is_null()) rules.push(std::move(rule));
  }
  rules.push(Json::object({{"effect", "ask"}, {"tool", "*"}, {"id", "provenance-ask"}, {"fallback", true}}));
  return Json::object({{"rules", std::move(rules)}});
}

}  // namespace cofferdam::policy
