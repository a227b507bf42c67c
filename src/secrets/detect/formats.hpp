// The rows of assets/formats.txt, which explains them. Nothing is compiled: a pattern is read as it stands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cofferdam::secrets::rules {

/// Literal text, or a run of characters of one class.
struct FormatPiece {
  std::string_view text;      ///< The literal, or all the characters of the class.
  std::uint16_t letters = 0;  ///< The bit of the class; 0 for a literal.
  std::size_t min = 0;
  std::size_t max = 0;
};

struct TokenSpan {
  std::size_t begin = 0;
  std::size_t last = 0;  ///< Where its last piece begins.
  std::size_t end = 0;
  bool too_long = false;  ///< The last run goes on past its limit, so this is no token.
};

struct TokenFormat {
  std::string_view kind;
  std::vector<FormatPiece> pieces;
  bool label = false;
  bool shipped = false;
  bool random = false;
  std::string_view named;  ///< Words, with commas between them.

  /// The piece by which a search finds it: its first literal, or for a named format its start.
  [[nodiscard]] std::size_t anchor() const { return named.empty() && pieces[0].letters != 0 ? 1 : 0; }
  /// The match whose anchor lies at `at`.
  [[nodiscard]] std::optional<TokenSpan> match(std::string_view text, std::size_t at) const;
};

/// Read on first use.
const std::vector<TokenFormat>& token_formats();

}  // namespace cofferdam::secrets::rules
