#include "policy/rules/stray_text.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

bool is_wide_space(char32_t character) {
  return character == 0xA0 || character == 0x1680 || (character >= 0x2000 && character <= 0x200A) ||
         character == 0x202F || character == 0x205F || character == 0x3000;
}

/// A variation selector or a tag is how an emoji ends.
bool is_unseen(char32_t character) {
  const bool ends_emoji = (character >= 0xFE00 && character <= 0xFE0F) || character >= 0xE0000;
  return is_wide_space(character) || (is_hidden_character(character) && !ends_emoji);
}

/// A last newline is how a text of several lines ends, and one that is all blank is meant so.
bool has_stray_end(std::string_view text) {
  std::optional<bool> first_is_stray;
  bool last_is_stray = false;
  bool has_substance = false;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t character = next_utf8(text, at).value_or(U'?');
    last_is_stray = character != U'\n' && (character == U' ' || is_unseen(character));
    has_substance = has_substance || (!last_is_stray && character != U'\n');
    if (!first_is_stray) first_is_stray = last_is_stray;
  }
  return has_substance && (*first_is_stray || last_is_stray);
}

bool holds_unseen(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    if (is_unseen(next_utf8(text, at).value_or(U'?'))) return true;
  }
  return false;
}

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
