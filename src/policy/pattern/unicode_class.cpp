// RE2 does not export its Unicode tables, so a class is read by running it over every character.
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/text/text.hpp"
#include "policy/pattern/char_set.hpp"

namespace cofferdam::policy {
namespace {

/// RE2 knows the general categories by their short names only.
std::string short_class_name(std::string_view name) {
  static constexpr std::string_view long_names =
      " Letter=L Uppercase_Letter=Lu Lowercase_Letter=Ll Titlecase_Letter=Lt Modifier_Letter=Lm"
      " Other_Letter=Lo Mark=M Nonspacing_Mark=Mn Spacing_Mark=Mc Enclosing_Mark=Me Number=N"
      " Decimal_Number=Nd digit=Nd Letter_Number=Nl Other_Number=No Punctuation=P Connector_Punctuation=Pc"
      " Dash_Punctuation=Pd Open_Punctuation=Ps Close_Punctuation=Pe Initial_Punctuation=Pi"
      " Final_Punctuation=Pf Other_Punctuation=Po Symbol=S Math_Symbol=Sm Currency_Symbol=Sc"
      " Modifier_Symbol=Sk Other_Symbol=So Separator=Z Space_Separator=Zs Line_Separator=Zl"
      " Paragraph_Separator=Zp Control=Cc Format=Cf Private_Use=Co ";
  for (const std::string_view prefix : {"General_Category=", "gc=", "Script=", "sc="}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const std::size_t found = long_names.find(" " + std::string(name) + "=");
  if (found == std::string_view::npos) return std::string(name);
  const std::string_view rest = long_names.substr(found + name.size() + 2);
  return std::string(rest.substr(0, rest.find(' ')));
}

std::string every_character() {
  std::string text;
  for (char32_t character = 0; character <= last_character; ++character) {
    if (character < 0xD800 || character > 0xDFFF) append_utf8(text, character);
  }
  return text;
}

}  // namespace

std::optional<CharSet> CharSet::unicode_class(std::string_view name) {
  const std::string short_name = short_class_name(name);
  const bool is_word = std::all_of(short_name.begin(), short_name.end(),
                                   [words = word()](unsigned char c) { return words.contains(c); });
  // RE2's `C` leaves out the unassigned characters, which the standard's takes.
  if (!is_word || short_name == "C") return std::nullopt;
  const RE2 members("\\p{" + short_name + "}+", RE2::Quiet);
  if (!members.ok()) return std::nullopt;

  const std::string text = every_character();
  std::vector<Range> ranges;
  re2::StringPiece run;
  for (std::size_t at = 0; members.Match(text, at, text.size(), RE2::UNANCHORED, &run, 1);) {
    std::size_t first = static_cast<std::size_t>(run.data() - text.data());
    at = first + run.size();
    std::size_t last = at - 1;
    while ((static_cast<unsigned char>(text[last]) & 0xC0U) == 0x80U) --last;
    ranges.push_back({*next_utf8(text, first), *next_utf8(text, last)});
  }
  return CharSet(std::move(ranges));
}

}  // namespace cofferdam::policy
