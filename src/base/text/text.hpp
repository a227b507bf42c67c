// Small string tools, and the escapes that keep untrusted text as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace cofferdam {

std::string_view trim(std::string_view text);
/// Keeps empty pieces. The pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
/// ASCII only.
std::string lower(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);
/// "1 file", "2 files".
std::string counted(std::size_t count, std::string_view noun);

/// Decodes the character at `at` and moves past it. For a bad sequence: nothing, and one byte is skipped.
std::optional<char32_t> next_utf8(std::string_view text, std::size_t& at);
void append_utf8(std::string& text, char32_t character);
bool is_utf8(std::string_view text);
/// Whether a character is a control, is invisible or changes the direction of text.
bool is_hidden_character(char32_t character);

/// Spells out hidden characters (newlines too) and bad bytes, and cuts the text after `limit` bytes.
std::string printable(std::string_view text, std::size_t limit = std::string::npos);
/// As `printable`, but keeps newlines and tabs.
std::string printable_lines(std::string_view text);
/// For element content and quoted attributes. Hidden characters are spelled out.
std::string html_escape(std::string_view text);
/// A command line that a POSIX shell reads back as `words`.
std::string shell_quote(const std::vector<std::string>& words);

/// "; did you mean `X`?" if a candidate is near `word`, and otherwise empty.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

/// The whole text as a decimal integer.
std::optional<std::int64_t> parse_int(std::string_view text);
/// Numbers with the units ms, s, m, h and d: "90s", "1h30m".
Result<Millis> parse_duration(std::string_view text);
/// A number with K, M, G or T, with or without "iB" or "B". All are powers of 1024.
Result<std::uint64_t> parse_size(std::string_view text);
std::string format_duration(Millis duration);
std::string format_size(std::uint64_t bytes);

}  // namespace cofferdam
