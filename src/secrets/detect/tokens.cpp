// Tokens of the formats in assets/formats.txt. Every one is a long run of token characters, and such runs are
// rare in text, so the search finds the runs 64 bytes at a time and tries the formats only there.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "secrets/detect/formats.hpp"
#include "secrets/detect/rules.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets::rules {
namespace {

constexpr std::string_view jwt_prefix = "eyJ";

/// The formats, by how a search comes upon them.
struct FormatIndex {
  /// For each first character, a bit for each second character (modulo 64) that some anchor has.
  std::array<std::uint64_t, 256> starts{};
  std::array<std::uint64_t, 256> starts_within_word{};
  std::vector<const TokenFormat*> anchored;  ///< By the first character of the anchor, and then in order.
  std::vector<const TokenFormat*> named;

  static char initial_of(const TokenFormat* format) { return format->pieces[format->anchor()].text[0]; }

  FormatIndex() {
    const auto add = [](std::array<std::uint64_t, 256>& table, std::string_view anchor) {
      table[static_cast<unsigned char>(anchor[0])] |= std::uint64_t{1} << (anchor[1] & 63);
    };
    add(starts, jwt_prefix);
    for (const TokenFormat& format : token_formats()) {
      (format.named.empty() ? anchored : named).push_back(&format);
      if (!format.named.empty()) continue;
      add(starts, format.pieces[format.anchor()].text);
      if (format.anchor() != 0) add(starts_within_word, format.pieces[format.anchor()].text);
    }
    std::ranges::stable_sort(anchored, {}, initial_of);
  }
};

const FormatIndex& format_index() {
  static const FormatIndex index;
  return index;
}

constexpr std::array<bool, 256> run_characters = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) {
    table[static_cast<unsigned char>(c)] = is_alnum(c) || c == '-' || c == '.' || c == '/' || c == '_' ||
                                           c == '+' || c == '=' || c == ':' || c == '~';
  }
  return table;
}();

/// A table, because the branches of `is_alnum` cannot be predicted.
constexpr std::array<bool, 256> alnum_characters = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) table[static_cast<unsigned char>(c)] = is_alnum(c);
  return table;
}();

/// A bit for each of the 64 bytes at `data` that is one of `run_characters`.
std::uint64_t run_mask(const char* data) {
  using Bytes = unsigned char __attribute__((vector_size(16)));
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t mask = 0;
  for (int block = 0; block < 4; ++block) {
    Bytes bytes;
    std::memcpy(&bytes, data + 16 * block, sizeof bytes);
    const auto inside = ((bytes | 32) - 'a' < 26) | (bytes - '-' < 14) | (bytes == '_') | (bytes == '+') |
                        (bytes == '=') | (bytes == '~');
    std::array<std::uint64_t, 2> halves{};
    std::memcpy(halves.data(), &inside, sizeof inside);
    // The multiplication gathers the top bit of each byte into the highest byte.
    const auto gather = [](std::uint64_t half) {
      return ((half & 0x8080808080808080) * 0x2040810204081) >> 56;
    };
    mask |= (gather(halves[0]) | gather(halves[1]) << 8) << (16 * block);
  }
  return mask;
}

/// The start of the first run of at least 17 token characters from `at` on, or the end of `text`.
std::size_t next_run(std::string_view text, std::size_t at) {
  for (; at < text.size(); at += 48) {
    std::array<char, 64> padded{};
    const char* data = text.data() + at;
    if (text.size() - at < padded.size()) {
      std::memcpy(padded.data(), data, text.size() - at);
      data = padded.data();
    }
    std::uint64_t starts = run_mask(data);
    for (const int shift : {1, 2, 4, 8, 1}) starts &= starts >> shift;
    if (starts != 0) return at + static_cast<std::size_t>(std::countr_zero(starts));
  }
  return text.size();
}

/// A token starts a word, or follows an escape such as \n or %3A.
[[gnu::always_inline]] inline bool starts_word(std::string_view text, std::size_t at) {
  if (at == 0 || !alnum_characters[static_cast<unsigned char>(text[at - 1])]) return true;
  return (at >= 2 && text[at - 2] == '\\') || (at >= 3 && text[at - 3] == '%');
}

/// Tells a token from a name such as "hvs.default_lease_duration_seconds" and from a documented sample.
bool is_token_body(std::string_view body, const TokenFormat& format) {
  if (is_stand_in(body)) return false;
  if (format.random || !format.named.empty()) return looks_random(body);
  if (std::ranges::all_of(format.pieces.back().text, is_alnum)) return true;
  return std::ranges::any_of(body, is_digit) ||
         (std::ranges::any_of(body, is_upper) && std::ranges::any_of(body, is_lower));
}

/// NAME, if `text` ends with `NAME=`, `"NAME": "` or the like.
std::string_view name_assigned_to(std::string_view text) {
  constexpr std::size_t reach = 100;
  text.remove_prefix(text.size() - std::min(text.size(), reach));
  const auto drop_filling = [&] {
    while (!text.empty() && (text.back() == ' ' || text.back() == '"' || text.back() == '\''))
      text.remove_suffix(1);
  };
  drop_filling();
  if (!text.ends_with('=') && !text.ends_with(':')) return {};
  text.remove_suffix(1);
  drop_filling();
  std::size_t start = text.size();
  while (start > 0 && (is_base64url(text[start - 1]) || text[start - 1] == '.')) --start;
  return text.substr(start);
}

/// Whether `text` starts with base64 of at least 18 bytes of text.
bool starts_with_encoded_text(std::string_view text) {
  constexpr std::size_t enough = 24;
  // The first character of each four holds the top bits of a byte, which are few for text.
  const auto leads_text = [](char c) { return (c >= 'C' && c <= 'Z') || (c >= 'a' && c <= 'f'); };
  if (text.size() < enough) return false;
  for (std::size_t at = 0; at < enough; at += 4) {
    if (!leads_text(text[at])) return false;
  }
  const std::optional<std::string> start = from_base64(text.substr(0, enough));
  return start && std::ranges::all_of(
                      *start, [](char c) { return (c >= ' ' && c < 127) || (c >= '\t' && c <= '\r'); });
}

/// Takes base64 off the front of `text`, and goes on past the ends of lines of the widths that tools wrap to.
std::string take_base64(std::string_view& text) {
  std::string encoded;
  for (;;) {
    const std::string_view line = leading(text, is_base64);
    encoded += line;
    text.remove_prefix(line.size());
    if ((line.size() != 64 && line.size() != 76) || line.ends_with('=')) break;
    if (!text.starts_with('\n') && !text.starts_with("\r\n")) break;
    text.remove_prefix(leading(text, [](char c) { return c == '\r' || c == '\n' || c == ' '; }).size());
  }
  const std::size_t size = std::min(encoded.find('='), encoded.size());
  return encoded.substr(0, size % 4 == 1 ? size - 1 : size);
}

class TokenSearch {
 public:
  /// `depth` counts the layers of base64 around `text`.
  TokenSearch(std::string_view text, FileRole role, Hits& hits, int depth = 0)
      : text_(text), role_(role), hits_(hits), depth_(depth) {}

  void run() {
    for (std::size_t at = next_run(text_, 0); at < text_.size(); at = next_run(text_, at)) {
      const FormatIndex& index = format_index();
      const std::size_t start = at > 0 && text_[at - 1] == '\\' ? at + 1 : at;
      while (at < text_.size() && run_characters[static_cast<unsigned char>(text_[at])]) {
        std::size_t taken = may_start(index, at) ? read_at(index, at) : 0;
        if (taken == 0 && (at == start || (at > 0 && (text_[at - 1] == '=' || text_[at - 1] == ':'))))
          taken = read_value_at(index, at);
        at += std::max<std::size_t>(1, taken);
      }
    }
  }

 private:
  [[nodiscard]] bool may_start(const FormatIndex& index, std::size_t at) const {
    if (at + 1 == text_.size()) return false;
    const auto is_in = [&](const std::array<std::uint64_t, 256>& table) {
      return (table[static_cast<unsigned char>(text_[at])] >> (text_[at + 1] & 63) & 1) != 0;
    };
    return is_in(starts_word(text_, at) ? index.starts : index.starts_within_word);
  }

  /// These return how much of the text they have dealt with.
  std::size_t read_at(const FormatIndex& index, std::size_t at) {
    const std::string_view rest = text_.substr(at);
    for (const TokenFormat* format :
         std::ranges::equal_range(index.anchored, rest[0], {}, FormatIndex::initial_of)) {
      const std::string_view anchor = format->pieces[format->anchor()].text;
      if (anchor[1] != rest[1] || !rest.starts_with(anchor)) continue;
      if (const std::size_t taken = read_token(at, *format)) return taken;
    }
    return rest.starts_with(jwt_prefix) && starts_word(text_, at) ? read_jwt_at(at) : 0;
  }

  /// Where a value may begin: it may be known by its name, or be base64 with a credential inside.
  std::size_t read_value_at(const FormatIndex& index, std::size_t at) {
    const std::string_view value =
        leading(text_.substr(at, 24), [](char c) { return is_base64url(c) || is_base64(c); });
    if (value.size() < 20) return 0;
    const std::string_view name = name_assigned_to(text_.substr(0, at));
    if (!name.empty() && naming_of(name) != Naming::nothing) {
      const std::vector<std::string> words = words_of(name);
      const auto is_in_name = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
      for (const TokenFormat* format : index.named) {
        if (std::ranges::none_of(split(format->named, ','), is_in_name)) continue;
        if (const std::size_t taken = read_token(at, *format)) return taken;
      }
    }
    look_into_base64(at);
    return 0;
  }

  std::size_t read_token(std::size_t at, const TokenFormat& format) {
    const std::optional<TokenSpan> span = format.match(text_, at);
    if (!span || !starts_word(text_, span->begin)) return 0;
    const std::size_t end = span->end;
    // A name that only begins like a token may go on to hold one. What is longer is not read twice.
    constexpr std::size_t longest_name = 128;
    const std::size_t passed_over =
        (format.random || !format.named.empty()) && end - at <= longest_name ? 0 : end - at;
    if (span->too_long) return passed_over;
    if (format.kind == "aws-access-key" && is_inside_base64(at, end)) return 0;
    const std::size_t start = format.label ? span->last : span->begin;
    const std::string_view token = text_.substr(start, end - start);
    const bool has_prefix = !format.label && format.pieces[0].letters == 0;
    const std::string_view body = token.substr(has_prefix ? format.pieces[0].text.size() : 0);
    if (format.random && is_inside_longer_word(start, end)) return 0;
    // A placeholder goes on past the "_" at which some formats end.
    const std::string_view word =
        text_.substr(at, end - at + leading(text_.substr(end, 32), is_base64url).size());
    if (!is_token_body(body, format) || is_placeholder(word)) return passed_over;
    // A publisher's samples are often words, padded with zeros to the right length.
    if (role_ == FileRole::package && (format.shipped || body.contains("00000000"))) return end - at;

    hits_.push_back({start, format.kind, std::string(token), std::nullopt});
    if (format.kind == "aws-access-key") find_aws_secret_near(at);
    return end - at;
  }

  /// A short prefix turns up by chance in long encoded data.
  [[nodiscard]] bool is_inside_longer_word(std::size_t start, std::size_t end) const {
    const auto joins = [](char c) { return c == '+' || c == '/' || c == '-' || c == '_'; };
    return (start > 0 && joins(text_[start - 1])) || (end < text_.size() && joins(text_[end]));
  }

  /// Base64 of sparse binary data is nearly all capitals, and "+" or "/" then pass for word boundaries.
  [[nodiscard]] bool is_inside_base64(std::size_t start, std::size_t end) const {
    const auto joins = [](char c) { return c == '+' || c == '/'; };
    return start > 0 && end < text_.size() && joins(text_[start - 1]) && joins(text_[end]);
  }

  std::size_t read_jwt_at(std::size_t at) {
    std::optional<Hit> hit = read_jwt(text_.substr(at), role_);
    if (!hit) {
      look_into_base64(at);
      return leading(text_.substr(at), is_base64url).size();
    }
    hit->offset = at;
    return hits_.emplace_back(std::move(*hit)).value.size();
  }

  /// As Kubernetes, Docker and HTTP's Basic scheme keep a credential.
  void look_into_base64(std::size_t at) {
    constexpr int max_depth = 2;
    std::string_view rest = text_.substr(at);
    if (depth_ == max_depth || at < decoded_to_ || !starts_with_encoded_text(rest)) return;
    const std::string decoded = from_base64(take_base64(rest)).value_or("");
    decoded_to_ = text_.size() - rest.size();
    Hits inner;
    TokenSearch(decoded, role_, inner, depth_ + 1).run();
    find_private_keys(decoded, role_, inner);
    find_url_passwords(decoded, role_, inner);
    for (Hit& hit : inner) hits_.push_back({at, hit.kind, std::move(hit.value), hit.expires, true});
  }

  /// The secret half of an AWS key has no prefix. It is known by its length, and by the id beside it.
  void find_aws_secret_near(std::size_t id_at) {
    constexpr std::size_t reach = 200;
    const auto is_part = [](char c) { return is_base64(c) && c != '='; };
    for (std::size_t at = id_at - std::min(id_at, reach); at < std::min(text_.size(), id_at + reach); ++at) {
      if (at > 0 && is_part(text_[at - 1])) continue;
      const std::string_view value = leading(text_.substr(at, 41), is_part);
      if (value.size() == 40 && std::ranges::any_of(value, is_upper) &&
          std::ranges::any_of(value, is_lower) && !is_stand_in(value) &&
          (at == 0 || (text_[at - 1] != '_' && text_[at - 1] != '-'))) {
        hits_.push_back({at, "aws-secret-key", std::string(value), std::nullopt});
      }
    }
  }

  std::string_view text_;
  FileRole role_;
  Hits& hits_;
  int depth_;
  std::size_t decoded_to_ = 0;
};

}  // namespace

void find_tokens(std::string_view text, FileRole role, Hits& hits) {
  TokenSearch(text, role, hits).run();
}

}  // namespace cofferdam::secrets::rules
