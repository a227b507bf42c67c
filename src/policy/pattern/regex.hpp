// The syntax of regular expressions: the regular part of ECMAScript's, as JSON Schema uses it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "policy/pattern/char_set.hpp"

namespace cofferdam::policy {

inline constexpr std::size_t max_regex_size = 16'384;
inline constexpr std::uint32_t max_regex_repeat = 10'000;
inline constexpr std::size_t max_regex_depth = 64;

struct Regex {
  enum class Kind : std::uint8_t { set, sequence, choice, repeat, start, end, boundary, no_boundary };

  Kind kind = Kind::sequence;
  CharSet set;
  std::vector<Regex> parts;
  std::uint32_t least = 0;
  std::optional<std::uint32_t> most;
};

/// The `\p` classes read so far, which are slow to read again.
using UnicodeClasses = std::map<std::string, CharSet, std::less<>>;

/// Whatever engines read differently, or is not regular, is bad input.
Result<Regex> parse_regex(std::string_view text, UnicodeClasses& classes);

}  // namespace cofferdam::policy
