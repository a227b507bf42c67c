#include "secrets/match/spelling.hpp"

#include <algorithm>
#include <string>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::secrets {
namespace {

struct EscapeList {
  std::array<Escape, 7> items{};
  std::uint8_t count = 0;

  constexpr void add(std::string_view lead, std::string_view rest) {
    Escape& escape = items[count++];
    for (const char byte : lead) escape.bytes[escape.size++] = byte;
    for (const char byte : rest) escape.bytes[escape.size++] = byte;
  }
};

constexpr EscapeList list_escapes(std::size_t byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  constexpr std::string_view special = "\"\\/\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\/bfnrt";
  const std::array<char, 2> pair = {digits[byte / 16], digits[byte % 16]};
  const std::string_view hex(pair.data(), pair.size());
  EscapeList list;
  list.add("%", hex);
  list.add("%25", hex);
  if (byte >= 0x80) return list;
  list.add(R"(\u00)", hex);
  list.add(R"(\\u00)", hex);
  const std::size_t at = special.find(static_cast<char>(byte));
  if (at == std::string_view::npos) return list;
  list.add(R"(\)", letters.substr(at, 1));
  if (at >= 2) list.add(R"(\\)", letters.substr(at, 1));
  if (at <= 2) list.add(R"(\\\)", letters.substr(at, 1));
  return list;
}

constexpr std::array<EscapeList, 256> escape_table = [] {
  std::array<EscapeList, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) table[byte] = list_escapes(byte);
  return table;
}();

constexpr char fold_case(char byte) {
  return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + ('a' - 'A')) : byte;
}

/// Whether `text` agrees with `escape` as far as both go.
bool agrees_with(std::string_view text, const Escape& escape) {
  const std::size_t size = std::min<std::size_t>(text.size(), escape.size);
  for (std::size_t at = 0; at < size; ++at) {
    if (fold_case(text[at]) != escape.bytes[at]) return false;
  }
  return true;
}

/// Every place in a text that a reading can have come to. There can be several, because "%25" and "\\" are
/// both characters and escapes; following them together keeps the work polynomial.
class Places {
 public:
  Places(std::string_view text, std::size_t start, bool any_case)
      : text_(text), any_case_(any_case), now_{start} {}

  void require(char character) {
    next_.clear();
    step(character);
  }
  void allow(char character) {
    next_ = now_;
    step(character);
  }
  [[nodiscard]] bool empty() const { return now_.empty(); }
  [[nodiscard]] bool met_end() const { return met_end_; }
  [[nodiscard]] std::size_t furthest() const { return *std::ranges::max_element(now_); }

 private:
  void step(char character) {
    for (const std::size_t at : now_) {
      const std::string_view rest = text_.substr(at);
      if (rest.empty()) {
        met_end_ = true;
        continue;
      }
      if ((any_case_ ? fold_case(rest[0]) : rest[0]) == character) reach(at + 1);
      if (!starts_escape(rest[0])) continue;
      step_over_escapes(at, character);
      if (any_case_ && character >= 'a') step_over_escapes(at, static_cast<char>(character - ('a' - 'A')));
    }
    now_.swap(next_);
  }

  void step_over_escapes(std::size_t at, char character) {
    for (const Escape& escape : escapes_of(character)) {
      if (agrees_with(text_.substr(at), escape)) reach(at + escape.size);
    }
  }

  void reach(std::size_t at) {
    if (at > text_.size()) {
      met_end_ = true;
    } else if (std::ranges::find(next_, at) == next_.end()) {
      next_.push_back(at);
    }
  }

  std::string_view text_;
  bool any_case_;
  bool met_end_ = false;
  std::vector<std::size_t> now_;
  std::vector<std::size_t> next_;
};

/// As Python and Java write JSON: what is not ASCII becomes UTF-16 escapes.
std::string with_unicode_escapes(std::string_view value) {
  std::string text;
  for (std::size_t at = 0; at < value.size();) {
    const auto code = static_cast<std::uint32_t>(next_utf8(value, at).value_or(0xfffd));
    if (code < 0x80) {
      text += static_cast<char>(code);
    } else if (code < 0x10000) {
      text += fmt::format("\\u{:04x}", code);
    } else {
      text += fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    }
  }
  return text;
}

}  // namespace

std::vector<Spelling> spellings_of(std::string_view value) {
  std::vector<Spelling> spellings;
  const auto add = [&](std::string text, Encoding encoding) {
    const auto same = [&](const Spelling& known) { return known.text.reveal() == text; };
    if (std::ranges::none_of(spellings, same)) spellings.push_back({Secret(text), encoding});
    wipe(text);
  };
  add(std::string(value), Encoding::plain);
  add(replace_all(value, " ", "+"), Encoding::escaped);
  // A key's bytes are never sent as text, and spelling them so is slow.
  constexpr std::size_t longest_text = 256;
  if (value.size() <= longest_text || is_utf8(value)) add(with_unicode_escapes(value), Encoding::escaped);
  add(to_hex(value), Encoding::hex);
  for (std::size_t offset = 0; offset < 3; ++offset) {
    std::string shifted = std::string(offset, '\0').append(value);
    const std::size_t first = (offset * 8 + 5) / 6;
    const std::size_t count = shifted.size() * 8 / 6 - first;
    add(to_base64(shifted).substr(first, count), Encoding::base64);
    add(to_base64url(shifted).substr(first, count), Encoding::base64);
    wipe(shifted);
  }
  return spellings;
}

std::span<const Escape> escapes_of(char character) {
  const EscapeList& list = escape_table[static_cast<unsigned char>(character)];
  return {list.items.data(), list.count};
}

bool may_start_with_escape(std::string_view text, char character) {
  return std::ranges::any_of(escapes_of(character),
                             [&](const Escape& escape) { return agrees_with(text, escape); });
}

Reading read_spelling(std::string_view text, const Spelling& spelling, std::size_t length) {
  using enum Reading::Outcome;
  const std::string_view wanted = spelling.text.reveal().substr(0, length);
  const bool any_case = spelling.encoding == Encoding::hex;
  std::size_t done = 0;
  for (; done < wanted.size(); ++done) {
    if (done == text.size()) return {text_ended};
    const char byte = any_case ? fold_case(text[done]) : text[done];
    if (starts_escape(byte) || byte == '\r' || byte == '\n') break;
    if (byte != wanted[done]) return {differs, done};
  }
  if (done == wanted.size()) return {matches, done};

  Places places(text, done, any_case);
  for (; done < wanted.size(); ++done) {
    if (done > 0 && spelling.wraps()) {
      places.allow('\r');
      places.allow('\n');
    }
    places.require(wanted[done]);
    if (places.empty()) return {places.met_end() ? text_ended : differs, done};
  }
  return {matches, places.furthest()};
}

}  // namespace cofferdam::secrets
