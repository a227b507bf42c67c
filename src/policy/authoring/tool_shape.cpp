#include "policy/authoring/tool_shape.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::policy {
namespace {

// Each word stands between spaces.
constexpr std::string_view reading_verbs =
    " get list read search find query fetch show view describe check lookup count browse glob grep stat ";
constexpr std::string_view writing_verbs =
    " add append apply approve book buy call cancel clear close commit copy create delete deploy drop edit "
    "exec"
    " execute forward grant insert install invite kill mark merge move out pay post publish purge push put "
    "remove"
    " rename replace reply reserve reset revoke run save schedule send set share start stop submit transfer "
    "update"
    " upload write ";
constexpr std::string_view address_nouns =
    " url urls uri uris link links host hostname domain endpoint webhook website ";
constexpr std::string_view text_nouns =
    " body comment content contents description message note notes subject summary text title ";
constexpr std::string_view time_nouns = " date datetime day deadline duration time timestamp timezone ";

bool is_listed(std::string_view list, const std::string& word) {
  return list.contains(" " + word + " ");
}

/// "sendHTTPRequest_v2" gives send, httprequest and v2.
std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words = {""};
  bool after_small = false;
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    const bool breaks = std::isalnum(byte) == 0 || (after_small && std::isupper(byte) != 0);
    if (breaks && !words.back().empty()) words.emplace_back();
    if (std::isalnum(byte) != 0) words.back() += static_cast<char>(std::tolower(byte));
    after_small = std::islower(byte) != 0;
  }
  return words;
}

}  // namespace

bool only_reads(const Json& tool) {
  const Json& hint = tool["annotations"]["readOnlyHint"];
  if (hint.is_bool()) return hint.is_true();
  // A server's name comes before the last "__" and says nothing of the tool.
  const std::string_view name = tool["name"].text();
  const std::size_t prefix = name.rfind("__");
  const std::vector<std::string> words =
      words_in(prefix == std::string_view::npos ? name : name.substr(prefix));
  const auto writes = [](const std::string& word) { return is_listed(writing_verbs, word); };
  return is_listed(reading_verbs, words[0]) && std::none_of(words.begin(), words.end(), writes);
}

Role role_of(std::string_view argument, const Json& schema) {
  // The last word is the noun: `message_id` is an id, and `start_time` a time.
  const std::string noun = words_in(argument).back();
  const std::string& format = schema["format"].text();
  if (is_listed(address_nouns, noun) || format.starts_with("uri") || format == "hostname")
    return Role::address;
  std::set<std::string> types = types_taken(schema);
  types.erase("null");
  if (types == std::set<std::string>{"boolean"} || schema["enum"].is_array()) return Role::setting;
  // An object or a list may hold a recipient, whatever it is called.
  if (types.empty() || types.contains("object") || types.contains("array")) return Role::target;
  if (is_listed(time_nouns, noun) || format.starts_with("date")) return Role::setting;
  return is_listed(text_nouns, noun) ? Role::text : Role::target;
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
