#include "policy/authoring/tool_shape.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/authoring/words.hpp"

namespace cofferdam::policy {

Role role_of(std::string_view argument, const Json& schema) {
  // The last word is the noun: `message_id` is an id, and `start_time` a time.
  const std::string noun = words_in(argument).back();
  const std::string& format = schema["format"].text();
  std::set<std::string> types = types_taken(schema);
  types.erase("null");
  if (types == std::set<std::string>{"boolean"}) return Role::setting;
  if (is_listed("programs", noun)) return Role::target;
  if (schema["enum"].is_array()) return Role::setting;
  if (is_listed("addresses", noun) || format.starts_with("uri") || format == "url" || format == "hostname")
    return Role::address;
  // An object or a list may hold a recipient, whatever it is called.
  if (types.empty() || types.contains("object") || types.contains("array")) return Role::target;
  if (is_listed("times", noun) || format.starts_with("date")) return Role::setting;
  return is_listed("texts", noun) ? Role::text : Role::target;
}

std::set<std::string> types_taken(const Json& schema) {
  if (schema["type"].is_string()) return {schema["type"].text()};
  const std::vector<std::string> listed = schema["type"].texts();
  std::set<std::string> types(listed.begin(), listed.end());
  if (!types.empty()) return types;
  for (const Json& option : schema[schema.find("anyOf") != nullptr ? "anyOf" : "oneOf"].items()) {
    const std::set<std::string> more = types_taken(option);
    if (more.empty()) return {};
    types.insert(more.begin(), more.end());
  }
  return types;
}

bool is_required(const Json& tool, std::string_view argument) {
  const std::vector<Json>& names = tool["inputSchema"]["required"].items();
  return std::any_of(names.begin(), names.end(), [&](const Json& name) { return name.text() == argument; });
}

Result<std::vector<Json>> read_tools(const Json& document) {
  const Json& holder = document["result"].is_object() ? document["result"] : document;
  const Json& list = holder.is_array() ? holder : holder["tools"];
  if (!list.is_array()) return bad_value(document, "expected a list of tools, or an object with `tools`");
  for (const Json& tool : list.items()) {
    if (tool["name"].text().empty()) return bad_value(tool, "a tool needs a `name`");
  }
  return list.items();
}

}  // namespace cofferdam::policy
