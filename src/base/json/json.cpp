#include "base/json/json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/text/text.hpp"

namespace cofferdam {
namespace {

/// One spelling for each value: the digits with no zeros at either end, and a power of ten.
std::string canonical_number(std::string_view text) {
  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  std::int64_t exponent = 0;
  if (mark < text.size()) {
    std::string_view power = text.substr(mark + 1);
    if (power.starts_with('+')) power.remove_prefix(1);
    const auto parsed = parse_int(power);
    if (!parsed || *parsed > INT32_MAX || *parsed < INT32_MIN) return std::string(text);
    exponent = *parsed;
  }
  std::string digits;
  bool in_fraction = false;
  for (const char c : text.substr(0, mark)) {
    if (c == '.') in_fraction = true;
    if (c == '.' || c == '-') continue;
    if (c != '0' || !digits.empty()) digits += c;
    if (in_fraction) --exponent;
  }
  if (digits.empty()) return "0";
  for (; digits.back() == '0'; digits.pop_back()) ++exponent;
  const char* sign = text.starts_with('-') ? "-" : "";
  if (exponent >= 0 && exponent <= 20) return sign + digits.append(static_cast<std::size_t>(exponent), '0');
  return fmt::format("{}{}e{}", sign, digits, exponent);
}

/// Where the printable ASCII that needs no escape ends.
std::size_t end_of_plain_text(std::string_view text, std::size_t at) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  for (std::uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    // Each term sets a top bit if a byte is, in turn: a control, above `~`, a quote, a backslash.
    const std::uint64_t marks = (word - ones * ' ') | word | (word + ones) | ((word ^ (ones * '"')) - ones) |
                                ((word ^ (ones * '\\')) - ones);
    if ((marks & (ones * 0x80)) != 0) break;
  }
  while (at < text.size() && text[at] >= ' ' && text[at] <= '~' && text[at] != '"' && text[at] != '\\') ++at;
  return at;
}

void write_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t plain = end_of_plain_text(text, at);
    out.append(text.data() + at, plain - at);
    at = plain;
    if (at == text.size()) break;
    if (text[at] == '\n') {
      out += "\\n";
      ++at;
      continue;
    }
    const auto c = static_cast<std::uint32_t>(next_utf8(text, at).value_or(U'\uFFFD'));
    if (const auto known = std::u32string_view(U"\"\\\n\r\t").find(c); known != std::string::npos) {
      out += {'\\', "\"\\nrt"[known]};
    } else if (!is_hidden_character(c)) {
      append_utf8(out, c);
    } else if (c < 0x10000) {
      out += fmt::format("\\u{:04x}", c);
    } else {
      out += fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((c - 0x10000) >> 10), 0xDC00 + (c & 0x3FF));
    }
  }
  out += '"';
}

std::vector<const Json::Member*> sorted_members(const Json& object) {
  std::vector<const Json::Member*> members;
  members.reserve(object.members().size());
  for (const auto& member : object.members()) members.push_back(&member);
  std::ranges::sort(members, {}, &Json::Member::first);
  return members;
}

enum class JsonStyle { compact, pretty, canonical };

void write_json(std::string& out, const Json& value, JsonStyle style, std::size_t depth) {
  const auto start_line = [&](std::size_t indent) {
    if (style == JsonStyle::pretty) out.append(1, '\n').append(2 * indent, ' ');
  };
  std::size_t written = 0;
  const auto start_element = [&] {
    if (written++ > 0) out += ',';
    start_line(depth + 1);
  };
  const auto write_member = [&](const Json::Member& member) {
    start_element();
    write_json_string(out, member.first);
    out += style == JsonStyle::pretty ? ": " : ":";
    write_json(out, member.second, style, depth + 1);
  };
  switch (value.type()) {
    case Json::Type::null:
      out += "null";
      return;
    case Json::Type::boolean:
      out += value.is_true() ? "true" : "false";
      return;
    case Json::Type::number:
      out += style == JsonStyle::canonical ? canonical_number(value.number_text()) : value.number_text();
      return;
    case Json::Type::string:
      write_json_string(out, value.text());
      return;
    case Json::Type::array:
      out += '[';
      for (const Json& item : value.items()) {
        start_element();
        write_json(out, item, style, depth + 1);
      }
      break;
    case Json::Type::object:
      out += '{';
      if (style == JsonStyle::canonical) {
        for (const Json::Member* member : sorted_members(value)) write_member(*member);
      } else {
        for (const Json::Member& member : value.members()) write_member(member);
      }
      break;
  }
  if (written > 0) start_line(depth);
  out += value.is_array() ? ']' : '}';
}

std::string json_text(const Json& value, JsonStyle style) {
  std::string out;
  if (value.is_object()) out.reserve(160);
  write_json(out, value, style, 0);
  return out;
}

}  // namespace

Json::Json() noexcept = default;
Json::Json(std::nullptr_t) noexcept {}
Json::Json(bool value) noexcept : type_(Type::boolean), number_(value ? 1 : 0) {}
Json::Json(double value) {
  if (std::isfinite(value)) *this = number(fmt::format("{}", value));
}
Json::Json(std::string value) noexcept : type_(Type::string), text_(std::move(value)) {}
Json::Json(std::string_view value) : Json(std::string(value)) {}
Json::Json(const char* value) : Json(std::string(value)) {}
Json::Json(const std::vector<std::string>& values)
    : type_(Type::array), items_(values.begin(), values.end()) {}
Json::Json(const Json&) = default;
Json::Json(Json&&) noexcept = default;
Json::~Json() = default;

// Both assignments take the value first, because `other` may lie inside this one.
Json& Json::operator=(const Json& other) {
  return *this = Json(other);
}

Json& Json::operator=(Json&& other) noexcept {
  Json taken(std::move(other));
  type_ = taken.type_;
  line_ = taken.line_;
  number_ = taken.number_;
  text_.swap(taken.text_);
  items_.swap(taken.items_);
  members_.swap(taken.members_);
  return *this;
}

Json Json::array(std::initializer_list<Json> items) {
  Json value;
  value.type_ = Type::array;
  value.items_ = items;
  return value;
}

Json Json::object(std::initializer_list<Member> members) {
  Json value;
  value.type_ = Type::object;
  value.members_ = members;
  return value;
}

Json Json::number(std::string text) {
  Json value;
  value.type_ = Type::number;
  if (std::from_chars(text.data(), text.data() + text.size(), value.number_).ec != std::errc()) {
    value.number_ = std::strtod(text.c_str(), nullptr);  // Out of range: infinity or zero, with its sign.
  }
  value.text_ = std::move(text);
  return value;
}

const std::string& Json::empty_text() {
  static const std::string empty;
  return empty;
}

std::string_view Json::type_name() const {
  constexpr std::string_view names[] = {"null", "a boolean", "a number", "a string", "an array", "an object"};
  return names[static_cast<int>(type_)];
}

std::optional<std::int64_t> Json::to_int() const {
  return parse_int(number_text());
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> strings;
  for (const Json& item : items_) {
    if (item.is_string()) strings.push_back(item.text());
  }
  return strings;
}

const Json* Json::find(std::string_view key) const {
  for (const Member& member : members_) {
    if (member.first == key) return &member.second;
  }
  return nullptr;
}

Json* Json::find(std::string_view key) {
  return const_cast<Json*>(std::as_const(*this).find(key));
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const Json* found = find(key);
  return found != nullptr ? *found : absent;
}

Json& Json::set(std::string_view key, Json value) {
  if (is_null()) type_ = Type::object;
  if (Json* found = find(key)) {
    *found = std::move(value);
  } else {
    members_.emplace_back(key, std::move(value));
  }
  return *this;
}

Json& Json::push(Json value) {
  if (is_null()) type_ = Type::array;
  items_.push_back(std::move(value));
  return *this;
}

void Json::erase(std::string_view key) {
  std::erase_if(members_, [&](const Member& member) { return member.first == key; });
}

std::string Json::dump() const {
  return json_text(*this, JsonStyle::compact);
}

std::string Json::pretty() const {
  return json_text(*this, JsonStyle::pretty);
}

std::string Json::canonical() const {
  return json_text(*this, JsonStyle::canonical);
}

bool operator==(const Json& left, const Json& right) {
  if (left.type_ != right.type_ || left.number_ != right.number_) return false;
  if (left.is_number()) {
    return left.text_ == right.text_ || canonical_number(left.text_) == canonical_number(right.text_);
  }
  if (!left.is_object()) return left.text_ == right.text_ && left.items_ == right.items_;
  return std::ranges::equal(sorted_members(left), sorted_members(right),
                            [](const Json::Member* a, const Json::Member* b) { return *a == *b; });
}

}  // namespace cofferdam
