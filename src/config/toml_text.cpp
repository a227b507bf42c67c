#include "config/toml_text.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::config {
namespace {

constexpr std::size_t toml_line_width = 100;

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (std::size_t at = 0; at < text.size();) {
    const char32_t character = next_utf8(text, at).value_or(0xfffd);
    const auto code = static_cast<std::uint32_t>(character);
    if (is_hidden_character(character)) {
      quoted += code > 0xffff ? fmt::format("\\U{:08x}", code) : fmt::format("\\u{:04x}", code);
      continue;
    }
    if (character == '"' || character == '\\') quoted += '\\';
    append_utf8(quoted, character);
  }
  return quoted + '"';
}

void append_toml_tables(const std::string& name, const Json& table, std::string& text) {
  Json plain = table;
  std::erase_if(plain.members(), [](const Json::Member& member) { return member.second.is_object(); });
  if (!plain.members().empty() || table.members().empty())
    text += (text.empty() ? "" : "\n") + toml_table(name.empty() ? "" : "[" + name + "]", plain);
  for (const auto& [key, member] : table.members()) {
    if (member.is_object())
      append_toml_tables(name + (name.empty() ? "" : ".") + toml_key(key), member, text);
  }
}

}  // namespace

Json& member_or(Json& table, std::string_view key, Json empty) {
  if (table.find(key) == nullptr) table.set(key, std::move(empty));
  return *table.find(key);
}

std::string toml_key(std::string_view key) {
  constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  return !key.empty() && key.find_first_not_of(bare) == std::string_view::npos ? std::string(key)
                                                                               : toml_string(key);
}

std::string toml_value(const Json& value) {
  if (value.is_string()) return toml_string(value.text());
  std::vector<std::string> parts;
  for (const Json& item : value.items()) parts.push_back(toml_value(item));
  for (const auto& [key, member] : value.members())
    parts.push_back(toml_key(key) + " = " + toml_value(member));
  if (value.is_array()) return "[" + join(parts, ", ") + "]";
  return parts.empty() ? value.dump() : "{ " + join(parts, ", ") + " }";
}

bool holds_null(const Json& value) {
  return value.is_null() || std::ranges::any_of(value.items(), holds_null) ||
         std::ranges::any_of(value.members(), holds_null, &Json::Member::second);
}

std::string toml_table(std::string_view header, const Json& table) {
  std::string text = header.empty() ? "" : std::string(header) + "\n";
  for (const auto& [key, value] : table.members()) {
    std::string line = toml_key(key) + " = " + toml_value(value);
    if (line.size() > toml_line_width && value.items().size() > 1) {
      line = toml_key(key) + " = [\n";
      for (const Json& item : value.items()) line += "  " + toml_value(item) + ",\n";
      line += "]";
    }
    text += line + "\n";
  }
  return text;
}

std::string toml_document(const Json& document) {
  std::string text;
  append_toml_tables("", document, text);
  return text;
}

}  // namespace cofferdam::config
