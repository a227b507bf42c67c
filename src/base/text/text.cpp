#include "base/text/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>

namespace cofferdam {
namespace {

char lower_ascii(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

std::string spell_out(std::string_view text, std::size_t limit, bool keep_layout) {
  std::string out;
  for (std::size_t at = 0; at < text.size();) {
    if (at >= limit) return out + "...";
    const std::size_t start = at;
    const auto c = next_utf8(text, at);
    if (c && (!is_hidden_character(*c) || (keep_layout && (*c == '\n' || *c == '\t')))) {
      out += text.substr(start, at - start);
    } else if (c == U'\n') {
      out += "\\n";
    } else if (!c || *c < 0x80) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[start]));
    } else {
      out += fmt::format("\\u{{{:x}}}", static_cast<std::uint32_t>(*c));
    }
  }
  return out;
}

/// Insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::vector<std::size_t> row(b.size() + 1, i);
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
    before = std::exchange(last, std::move(row));
  }
  return last.back();
}

/// Takes a leading decimal number that is not negative.
std::optional<double> take_amount(std::string_view& text) {
  double amount = 0;
  if (text.empty() || text[0] < '0' || text[0] > '9') return std::nullopt;
  const auto parsed =
      std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  if (parsed.ec != std::errc()) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(parsed.ptr - text.data())));
  return amount;
}

constexpr std::pair<std::string_view, std::int64_t> duration_units[] = {
    {"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}};

}  // namespace

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string out;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) out += separator;
    out += piece;
  }
  return out;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (std::size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return out.append(text);
}

std::string lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), lower_ascii);
  return out;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, [](char a, char b) { return lower_ascii(a) == lower_ascii(b); });
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<char32_t> next_utf8(std::string_view text, std::size_t& at) {
  const auto lead = static_cast<unsigned char>(text[at++]);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return std::nullopt;
  const std::size_t extra = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (text.size() - at < extra) return std::nullopt;
  char32_t c = lead & (0x3FU >> extra);
  for (std::size_t i = 0; i < extra; ++i) {
    const auto next = static_cast<unsigned char>(text[at + i]);
    if ((next & 0xC0) != 0x80) return std::nullopt;
    c = c << 6 | (next & 0x3FU);
  }
  constexpr char32_t smallest[] = {0, 0x80, 0x800, 0x10000};
  if (c < smallest[extra] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF)) return std::nullopt;
  at += extra;
  return c;
}

void append_utf8(std::string& text, char32_t character) {
  const int extra = character >= 0x10000 ? 3 : character >= 0x800 ? 2 : character >= 0x80 ? 1 : 0;
  constexpr unsigned leads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(leads[extra] | character >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (character >> (6 * i) & 0x3F));
}

bool is_utf8(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    if (!next_utf8(text, at)) return false;
  }
  return true;
}

bool is_hidden_character(char32_t character) {
  if (character < 0xA0) return character < 0x20 || character >= 0x7F;
  constexpr std::pair<char32_t, char32_t> ranges[] = {
      {0xAD, 0xAD},     {0x34F, 0x34F},   {0x61C, 0x61C},   {0x115F, 0x1160},  {0x180B, 0x180F},
      {0x200B, 0x200F}, {0x2028, 0x202E}, {0x2060, 0x206F}, {0x3164, 0x3164},  {0xFE00, 0xFE0F},
      {0xFEFF, 0xFEFF}, {0xFFA0, 0xFFA0}, {0xFFF9, 0xFFFB}, {0xE0000, 0xE0FFF}};
  return std::ranges::any_of(
      ranges, [&](auto range) { return character >= range.first && character <= range.second; });
}

std::string printable(std::string_view text, std::size_t limit) {
  return spell_out(text, limit, false);
}

std::string printable_lines(std::string_view text) {
  return spell_out(text, std::string::npos, true);
}

std::string html_escape(std::string_view text) {
  std::string out;
  for (const char c : printable_lines(text)) {
    constexpr const char* entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    const std::size_t special = std::string_view("&<>\"'").find(c);
    if (special == std::string_view::npos) {
      out += c;
    } else {
      out += entities[special];
    }
  }
  return out;
}

std::string shell_quote(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("@%+=:,./-_").contains(static_cast<char>(c));
    });
    quoted.push_back(plain ? word : "'" + replace_all(word, "'", "'\\''") + "'");
  }
  return join(quoted, " ");
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  if (word.size() > 100) return "";
  const std::string* nearest = nullptr;
  std::size_t best = word.size() / 3 + 1 + (word.size() < 3 ? 1 : 0);
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(lower(word), lower(candidate));
    if (distance < best) {
      best = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? fmt::format("; did you mean `{}`?", printable(*nearest)) : "";
}

std::optional<std::int64_t> parse_int(std::string_view text) {
  std::int64_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

Result<Millis> parse_duration(std::string_view text) {
  constexpr double century = 100 * 365.0 * 86'400'000;
  std::string_view rest = trim(text);
  double total = 0;
  do {
    const auto amount = take_amount(rest);
    const std::string_view name = rest.substr(0, rest.find_first_of(" 0123456789"));
    const auto* unit = std::ranges::find(duration_units, name, [](const auto& known) { return known.first; });
    if (!amount || unit == std::end(duration_units)) {
      return bad_input("\"{}\" is not a duration such as \"90s\", \"15m\" or \"2h\"", printable(text, 80));
    }
    total += *amount * static_cast<double>(unit->second);
    rest = trim(rest.substr(name.size()));
  } while (!rest.empty());
  if (total > century) return bad_input("\"{}\" is longer than 100 years", printable(text, 80));
  return Millis(static_cast<std::int64_t>(total));
}

Result<std::uint64_t> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  auto amount = take_amount(rest);
  std::string unit = lower(rest);
  const std::size_t power = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  if (amount && power != std::string::npos) {
    *amount *= static_cast<double>(std::uint64_t{1} << (10 * (power + 1)));
    unit.erase(0, unit.substr(1).starts_with('i') ? 2 : 1);
  }
  if (!amount || (!unit.empty() && unit != "b") || *amount > 1e18) {
    return bad_input("\"{}\" is not a size such as \"512M\" or \"4G\"", printable(text, 80));
  }
  return static_cast<std::uint64_t>(*amount);
}

std::string format_duration(Millis duration) {
  std::string out;
  std::int64_t rest = duration.count();
  for (const auto& [name, length] : duration_units) {
    if (rest >= length) out += fmt::format("{}{}", rest / length, name);
    rest %= length;
  }
  return out.empty() ? "0s" : out;
}

std::string format_size(std::uint64_t bytes) {
  constexpr const char* units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < std::size(units); ++unit) amount /= 1024;
  return replace_all(fmt::format("{:.1f} {}", amount, units[unit]), ".0 ", " ");
}

}  // namespace cofferdam
