#include "config/path_lists.hpp"

#include <cctype>

#include "base/text/lookalikes.hpp"
#include "base/text/text.hpp"

namespace cofferdam::config {
namespace {

bool is_white_space(char32_t character) {
  return std::u32string_view(U" \t\r\n").contains(character) || is_wide_space(character);
}

std::string_view fault_in_path(std::string_view path) {
  if (path.empty() || path.contains('\0')) return "an empty path or a NUL";
  for (std::size_t at = 0; at < path.size();) {
    const bool is_first = at == 0;
    const char32_t character = next_utf8(path, at).value_or(U'?');
    if ((is_first || at == path.size()) && is_white_space(character))
      return "white space at an end of a path; remove it";
    // Joiners are part of ordinary names in several scripts.
    if (is_hidden_character(character) && character != U'\u200c' && character != U'\u200d' &&
        character != U'\ufe0f')
      return "an invisible character; remove it";
  }
  return {};
}

std::string_view fault_in_pattern(std::string_view pattern) {
  if (pattern.starts_with('!'))
    return "a `!`, but a pattern cannot be an exception; write `\\!` for the character";
  const std::size_t open = pattern.find('{');
  if (open != std::string_view::npos && pattern.find('}', pattern.find(',', open)) != std::string_view::npos)
    return "braces, which are not expanded; list each choice";
  for (std::size_t at = pattern.find('\\'); at < pattern.size() - 1; at = pattern.find('\\', at + 2)) {
    if (std::isalnum(static_cast<unsigned char>(pattern[at + 1])) != 0)
      return "a backslash; separate folders with `/`";
  }
  return {};
}

void reject_entry(Fields& fields, std::string_view key, const std::string& entry, std::string_view fault) {
  if (!fault.empty()) fields.reject(key, fmt::format("holds {}: \"{}\"", fault, printable(entry, 200)));
}

}  // namespace

std::vector<std::string> read_paths(Fields& fields, std::string_view key) {
  std::vector<std::string> paths = fields.texts(key);
  for (const std::string& path : paths) reject_entry(fields, key, path, fault_in_path(path));
  return paths;
}

std::vector<std::string> read_patterns(Fields& fields, std::string_view key) {
  std::vector<std::string> patterns = read_paths(fields, key);
  for (const std::string& pattern : patterns) reject_entry(fields, key, pattern, fault_in_pattern(pattern));
  return patterns;
}

}  // namespace cofferdam::config
