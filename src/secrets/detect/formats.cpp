#include "secrets/detect/formats.hpp"

#include <algorithm>
#include <array>

#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"
#include "secrets/detect/table.hpp"

namespace cofferdam::secrets::rules {
namespace {

struct LetterClass {
  std::string_view name;
  std::string_view letters;
};

#define COFFERDAM_UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define COFFERDAM_ALNUM "abcdefghijklmnopqrstuvwxyz" COFFERDAM_UPPER
constexpr auto letter_classes = std::to_array<LetterClass>({
    {"alnum", COFFERDAM_ALNUM},
    {"url", COFFERDAM_ALNUM "_-"},
    {"hex", "0123456789abcdefABCDEF"},
    {"dotted", COFFERDAM_ALNUM "_-."},
    {"base64", COFFERDAM_ALNUM "+/="},
    {"word", COFFERDAM_ALNUM "_"},
    {"tilde", COFFERDAM_ALNUM "_-.~"},
    {"path", COFFERDAM_ALNUM "/"},
    {"upper", COFFERDAM_UPPER},
    {"lower", "abcdefghijklmnopqrstuvwxyz0123456789"},
    {"digit", "0123456789"},
    {"gap", " \t=:\"'"},
});
#undef COFFERDAM_ALNUM
#undef COFFERDAM_UPPER

/// For each byte, a bit for each class that has it.
constexpr std::array<std::uint16_t, 256> classes_of_byte = [] {
  std::array<std::uint16_t, 256> bits{};
  for (std::size_t index = 0; index < letter_classes.size(); ++index) {
    for (const char c : letter_classes[index].letters)
      bits[static_cast<unsigned char>(c)] |= static_cast<std::uint16_t>(1U << index);
  }
  return bits;
}();

bool is_of_piece(const FormatPiece& piece, char c) {
  return (classes_of_byte[static_cast<unsigned char>(c)] & piece.letters) != 0;
}

/// "url:20-400". The table is part of the program, and a test reads every row.
FormatPiece read_format_run(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto index = static_cast<std::size_t>(
      std::ranges::find(letter_classes, text.substr(0, colon), &LetterClass::name) - letter_classes.begin());
  const std::string_view range = text.substr(colon + 1);
  const auto number = [](std::string_view digits) {
    return static_cast<std::size_t>(parse_int(digits).value());
  };
  return {letter_classes.at(index).letters, static_cast<std::uint16_t>(1U << index),
          number(range.substr(0, range.find('-'))), number(range.substr(range.find('-') + 1))};
}

TokenFormat read_format(const std::vector<std::string_view>& row) {
  TokenFormat format{.kind = row.at(0)};
  format.pieces.reserve(2);
  for (std::string_view rest = row.at(1); !rest.empty();) {
    const bool is_run = rest.starts_with('{');
    const std::string_view piece = rest.substr(0, is_run ? rest.find('}') + 1 : rest.find('{'));
    format.pieces.push_back(is_run ? read_format_run(piece.substr(1, piece.size() - 2)) : FormatPiece{piece});
    rest.remove_prefix(piece.size());
  }
  for (std::size_t at = 2; at < row.size(); ++at) {
    format.label = format.label || row[at] == "label";
    format.shipped = format.shipped || row[at] == "shipped";
    format.random = format.random || row[at] == "random";
    if (row[at].starts_with("named=")) format.named = row[at].substr(row[at].find('=') + 1);
  }
  return format;
}

}  // namespace

std::optional<TokenSpan> TokenFormat::match(std::string_view text, std::size_t at) const {
  TokenSpan span{at, at, at};
  if (anchor() == 1) {
    while (span.begin > 0 && at - span.begin < pieces[0].max && is_of_piece(pieces[0], text[span.begin - 1]))
      --span.begin;
    if (at - span.begin < pieces[0].min) return std::nullopt;
  }
  for (std::size_t index = anchor(); index < pieces.size(); ++index) {
    const FormatPiece& piece = pieces[index];
    const bool is_last = index + 1 == pieces.size();
    span.last = span.end;
    if (piece.letters == 0) {
      if (!text.substr(span.end).starts_with(piece.text)) return std::nullopt;
      span.end += piece.text.size();
      continue;
    }
    std::string_view run = leading(text.substr(span.end, piece.max + (is_last ? 1 : 0)),
                                   [&](char c) { return is_of_piece(piece, c); });
    while (is_last && run.ends_with('.')) run.remove_suffix(1);
    if (run.size() < piece.min) return std::nullopt;
    span.too_long = run.size() > piece.max;
    span.end += run.size();
  }
  if (!span.too_long && span.end < text.size() && is_alnum(text[span.end])) return std::nullopt;
  return span;
}

const std::vector<TokenFormat>& token_formats() {
  static const std::vector<TokenFormat> formats = [] {
    std::vector<TokenFormat> all;
    for (const std::vector<std::string_view>& row : table_rows("formats.txt"))
      all.push_back(read_format(row));
    return all;
  }();
  return formats;
}

}  // namespace cofferdam::secrets::rules
