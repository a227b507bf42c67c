#include "policy/pattern/regex.hpp"

#include <algorithm>
#include <utility>

#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

CharSet white_space() {
  return {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
          {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
}

std::optional<char32_t> only_character(const CharSet& set) {
  if (set.ranges().size() != 1 || set.ranges()[0].first != set.ranges()[0].last) return std::nullopt;
  return set.ranges()[0].first;
}

class RegexParser {
 public:
  RegexParser(std::string_view text, UnicodeClasses& classes) : text_(text), classes_(classes) {}

  Result<Regex> whole() {
    read_flags();
    Regex regex = TRY(choice(0));
    if (!at_end()) return fault("this `)` closes nothing");
    return regex;
  }

 private:
  [[nodiscard]] bool at_end() const { return at_ >= text_.size(); }
  [[nodiscard]] bool sees(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }
  bool take(std::string_view prefix) {
    if (!sees(prefix)) return false;
    at_ += prefix.size();
    return true;
  }
  char32_t take_character() { return next_utf8(text_, at_).value_or(0xFFFD); }
  [[nodiscard]] Failure fault(std::string_view problem) const {
    return bad_input("{} (at character {})", problem, at_);
  }
  [[nodiscard]] CharSet folded(const CharSet& set) const {
    return ignore_case_ ? set.with_both_cases() : set;
  }

  void read_flags() {
    while (sees("(?")) {
      const std::size_t end = text_.find_first_not_of("is", at_ + 2);
      if (end == at_ + 2 || end == std::string_view::npos || text_[end] != ')') return;
      const std::string_view flags = text_.substr(at_, end - at_);
      ignore_case_ = ignore_case_ || flags.contains('i');
      dot_takes_all_ = dot_takes_all_ || flags.contains('s');
      at_ = end + 1;
    }
  }

  Result<Regex> choice(std::size_t depth) {
    if (depth > max_regex_depth) return fault(fmt::format("groups nest deeper than {}", max_regex_depth));
    Regex options{.kind = Regex::Kind::choice};
    do {
      Regex sequence;
      while (!at_end() && !sees("|") && !sees(")")) sequence.parts.push_back(TRY(repeated(depth)));
      options.parts.push_back(std::move(sequence));
    } while (take("|"));
    if (options.parts.size() == 1) return std::move(options.parts[0]);
    return options;
  }

  Result<Regex> repeated(std::size_t depth) {
    Regex part = TRY(atom(depth));
    Regex repeat{.kind = Regex::Kind::repeat};
    if (take("+")) {
      repeat.least = 1;
    } else if (take("?")) {
      repeat.most = 1;
    } else if (take("{")) {
      TRY(counts(repeat));
    } else if (!take("*")) {
      return part;
    }
    take("?");  // A lazy repeat takes the same strings.
    repeat.parts.push_back(std::move(part));
    return repeat;
  }

  Status counts(Regex& repeat) {
    repeat.least = TRY(count());
    repeat.most = repeat.least;
    if (take(",")) repeat.most = sees("}") ? std::nullopt : std::optional(TRY(count()));
    if (!take("}")) return fault("a count is not closed; write `\\{` for a brace");
    if (repeat.most && *repeat.most < repeat.least) return fault("the counts are out of order");
    return {};
  }

  Result<std::uint32_t> count() {
    const std::size_t end = std::min(text_.find_first_not_of("0123456789", at_), text_.size());
    if (end == at_) return fault("a count needs a number, as in `{0,5}`; write `\\{` for a brace");
    const auto value = parse_int(text_.substr(at_, end - at_));
    if (!value || *value > max_regex_repeat)
      return fault(fmt::format("a count is over {}", max_regex_repeat));
    at_ = end;
    return static_cast<std::uint32_t>(*value);
  }

  Result<Regex> atom(std::size_t depth) {
    if (take("(")) return group(depth);
    if (take("^")) return Regex{.kind = Regex::Kind::start};
    if (take("$")) return Regex{.kind = Regex::Kind::end};
    if (take("\\b")) return Regex{.kind = Regex::Kind::boundary};
    if (take("\\B")) return Regex{.kind = Regex::Kind::no_boundary};
    if (sees("*") || sees("+") || sees("?") || sees("{")) {
      return fault(fmt::format("`{0}` has nothing to repeat; write `\\{0}` for the character", text_[at_]));
    }
    Regex one{.kind = Regex::Kind::set};
    if (take(".")) {
      const CharSet line_ends = {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};
      one.set = dot_takes_all_ ? CharSet::everything() : line_ends.inverted();
    } else {
      one.set = take("[") ? TRY(bracket()) : folded(TRY(character_or_escape()));
    }
    return one;
  }

  Result<Regex> group(std::size_t depth) {
    if (sees("?=") || sees("?!") || sees("?<=") || sees("?<!")) {
      return fault("look-ahead and look-behind are not supported; use `not` or a forbid rule");
    }
    if (take("?<") || take("?P<")) {
      while (!at_end() && CharSet::word().contains(static_cast<unsigned char>(text_[at_]))) ++at_;
      if (!take(">")) return fault("a group's name is not closed");
    } else if (!take("?:") && sees("?")) {
      return fault("this kind of group is not supported; the flags `(?i)` and `(?s)` go at the start");
    }
    Regex inside = TRY(choice(depth + 1));
    if (!take(")")) return fault("a `(` is not closed");
    return inside;
  }

  Result<CharSet> bracket() {
    const bool inverted = take("^");
    std::vector<CharSet::Range> ranges;
    while (!take("]")) {
      if (at_end()) return fault("a `[` is not closed");
      if (sees("[:")) return fault("POSIX classes are not supported; write the range, as in `[a-z]`");
      const CharSet first = TRY(character_or_escape());
      if (!sees("-]") && take("-")) {
        if (at_end()) return fault("a `[` is not closed");
        const auto from = only_character(first);
        const auto to = only_character(TRY(character_or_escape()));
        if (!from || !to || *from > *to) return fault("this is no range; write `\\-` for a hyphen");
        ranges.push_back({*from, *to});
      } else {
        ranges.insert(ranges.end(), first.ranges().begin(), first.ranges().end());
      }
    }
    const CharSet set = folded(CharSet(std::move(ranges)));
    return inverted ? set.inverted() : set;
  }

  Result<CharSet> character_or_escape() {
    if (!take("\\")) return CharSet::of(take_character());
    if (at_end()) return fault("the pattern ends in a backslash");
    const char32_t letter = take_character();
    if (letter == 'd' || letter == 'D')
      return letter == 'd' ? CharSet{{'0', '9'}} : CharSet{{'0', '9'}}.inverted();
    if (letter == 'w' || letter == 'W') return letter == 'w' ? CharSet::word() : CharSet::word().inverted();
    if (letter == 's' || letter == 'S') return letter == 's' ? white_space() : white_space().inverted();
    if (letter == 'p') return property();
    if (letter == 'P') return TRY(property()).inverted();
    return CharSet::of(TRY(escaped_character(letter)));
  }

  Result<char32_t> escaped_character(char32_t letter) {
    static constexpr std::u32string_view letters = U"tnvfrb";
    static constexpr std::u32string_view controls = U"\t\n\v\f\r\b";
    if (const std::size_t place = letters.find(letter); place != std::u32string_view::npos)
      return controls[place];
    const char following = at_end() ? '\0' : text_[at_];
    if (letter == '0' && (following < '0' || following > '9')) return U'\0';
    if (letter == 'c' && (following | 0x20) >= 'a' && (following | 0x20) <= 'z') return take_character() % 32;
    if (letter == 'x') return hex(2);
    if (letter == 'u') return code_point();
    if ((letter >= '1' && letter <= '9') || letter == 'k') return fault("a back-reference is not regular");
    if (letter != '_' && CharSet::word().contains(letter)) {
      return fault(fmt::format("`\\{}` is not a known escape", static_cast<char>(letter)));
    }
    return letter;
  }

  Result<char32_t> hex(std::size_t digits) {
    char32_t value = 0;
    for (std::size_t digit = 0; digit < digits; ++digit, ++at_) {
      const std::size_t worth = std::string_view("0123456789abcdef").find(lower(text_.substr(at_, 1)));
      if (at_end() || worth == std::string_view::npos) return fault("an escape lacks hexadecimal digits");
      value = value * 16 + static_cast<char32_t>(worth);
    }
    return value;
  }

  Result<char32_t> code_point() {
    if (take("{")) {
      const std::size_t digits = text_.substr(at_).find('}');
      if (digits == 0 || digits > 6) return fault("`\\u{` needs one to six hexadecimal digits and a `}`");
      const char32_t value = TRY(hex(digits));
      if (value > last_character) return fault("there is no such character");
      take("}");
      return value;
    }
    const char32_t high = TRY(hex(4));
    const std::size_t after_high = at_;
    if (high >= 0xD800 && high <= 0xDBFF && take("\\u")) {
      const char32_t low = hex(4).value_or(0);
      if (low >= 0xDC00 && low <= 0xDFFF) return 0x10000 + ((high - 0xD800) << 10U) + (low - 0xDC00);
    }
    at_ = after_high;
    return high;
  }

  Result<CharSet> property() {
    const std::size_t end = text_.find('}', at_);
    if (!take("{") || end == std::string_view::npos) return fault("`\\p` needs a name, as in `\\p{Letter}`");
    const std::string name(text_.substr(at_, end - at_));
    at_ = end + 1;
    if (const auto known = classes_.find(name); known != classes_.end()) return known->second;
    const std::optional<CharSet> set = CharSet::unicode_class(name);
    if (!set) return fault(fmt::format("`{}` is no supported category or script", printable(name, 40)));
    return classes_[name] = *set;
  }

  std::string_view text_;
  UnicodeClasses& classes_;
  std::size_t at_ = 0;
  bool ignore_case_ = false;
  bool dot_takes_all_ = false;
};

}  // namespace

Result<Regex> parse_regex(std::string_view text, UnicodeClasses& classes) {
  if (text.size() > max_regex_size) return bad_input("it is longer than {} bytes", max_regex_size);
  return RegexParser(text, classes).whole();
}

}  // namespace cofferdam::policy
