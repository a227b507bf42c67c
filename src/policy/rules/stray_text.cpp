#include "policy/rules/stray_text.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/text/lookalikes.hpp"
#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

bool is_free_text(std::string_view key) {
  constexpr auto keys = std::to_array<std::string_view>(
      {"regex", "pattern", "patternProperties", "title", "description", "$comment", "examples", "default"});
  return std::ranges::count(keys, key) > 0;
}

/// `is_table` says that the keys are the names of arguments or fields, and no keywords.
Status check_within(const Json& value, bool restricts, bool is_table) {
  if (restricts && has_stray_end(value.text())) {
    return bad_value(
        value,
        "\"{}\" has a space or an invisible character at one end, so this would hardly ever apply; "
        "take it out, or if it is meant, write a regex",
        printable(value.text(), 200));
  }
  for (const Json& item : value.items()) TRY(check_within(item, restricts, false));
  for (const auto& [key, member] : value.members()) {
    if (!is_table && is_free_text(key)) continue;
    if (has_stray_end(key)) return check_name(key, member);
    const bool is_keyword = !is_table;
    TRY(check_within(member, restricts != (is_keyword && key == "not"),
                     is_keyword && (key == "fields" || key == "properties")));
  }
  return {};
}

}  // namespace

Status check_name(std::string_view name, const Json& where) {
  if (trim(name) == name && !holds_unseen(name)) return {};
  return bad_value(where,
                   "\"{}\" has a stray space or an invisible character, so it names nothing; take that out",
                   printable(name, 200));
}

Status check_args_text(const Json& args, bool restricts) {
  return check_within(args, restricts, true);
}

Status check_schema_text(const Json& schema, bool restricts) {
  return check_within(schema, restricts, false);
}

}  // namespace cofferdam::policy
