// The ways to write a value, and the exact check of one place in a text. The matcher decides where to look.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "secrets/match/matcher.hpp"

namespace cofferdam::secrets {

/// A value in one encoding. In a text, each of its characters stands as itself or as one of its escapes.
struct Spelling {
  Secret text;
  Encoding encoding;

  /// Tools break base64 and hex into lines.
  [[nodiscard]] bool wraps() const { return encoding == Encoding::base64 || encoding == Encoding::hex; }
};

/// Base64 is cut to the characters that the value alone decides, whatever stands before and after it.
std::vector<Spelling> spellings_of(std::string_view value);

/// One escape, in lower case.
struct Escape {
  static constexpr std::size_t max_size = 7;

  std::array<char, max_size> bytes{};
  std::uint8_t size = 0;

  [[nodiscard]] std::string_view text() const { return {bytes.data(), size}; }
};

/// Percent and JSON escapes, each applied once or twice.
std::span<const Escape> escapes_of(char character);
constexpr bool starts_escape(char byte) {
  return byte == '%' || byte == '\\';
}
/// Whether `text` starts with an escape of `character`, or ends within what could be one.
bool may_start_with_escape(std::string_view text, char character);

struct Reading {
  enum class Outcome : std::uint8_t { differs, text_ended, matches };

  Outcome outcome;
  std::size_t size = 0;  ///< Of a match, in the text; otherwise how many characters agreed.
};

/// Compares the start of `text` with the first `length` characters of `spelling`.
Reading read_spelling(std::string_view text, const Spelling& spelling, std::size_t length);

}  // namespace cofferdam::secrets
