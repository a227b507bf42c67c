#include "base/text/lookalikes.hpp"

#include <optional>
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

/// A variation selector or a tag is how an emoji ends.
bool is_unseen(char32_t character) {
  const bool ends_emoji = (character >= 0xFE00 && character <= 0xFE0F) || character >= 0xE0000;
  return is_wide_space(character) || (is_hidden_character(character) && !ends_emoji);
}

}  // namespace

bool is_wide_space(char32_t character) {
  return character == 0xA0 || character == 0x1680 || (character >= 0x2000 && character <= 0x200A) ||
         character == 0x202F || character == 0x205F || character == 0x3000;
}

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

std::string_view lookalike_in(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const char32_t character = next_utf8(text, at).value_or(U'?');
    if (is_wide_space(character)) return "a no-break or wide space";
    // Joiners are part of ordinary words in several scripts.
    if (character >= 0xA0 && is_unseen(character) && character != 0x200C && character != 0x200D)
      return "an invisible character";
    const bool is_accent =
        (character >= 0x300 && character <= 0x36F) || character == 0x3099 || character == 0x309A;
    if (is_accent) return "an accent that is stored apart from its letter";
  }
  return {};
}

}  // namespace cofferdam
