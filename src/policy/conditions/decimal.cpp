#include "policy/conditions/decimal.hpp"

#include <algorithm>

namespace cofferdam::policy {
namespace {

constexpr std::int64_t exponent_clamp = 1'000'000'000'000'000;

std::int64_t parse_exponent(std::string_view text) {
  std::int64_t magnitude = 0;
  for (const char digit : text) {
    if (digit >= '0' && digit <= '9') magnitude = std::min(magnitude * 10 + (digit - '0'), exponent_clamp);
  }
  return text.starts_with('-') ? -magnitude : magnitude;
}

int sign_of(const Decimal& number) {
  if (number.is_zero()) return 0;
  return number.negative ? -1 : 1;
}

int compare_magnitudes(const Decimal& left, const Decimal& right) {
  const std::int64_t left_order = left.exponent + std::ssize(left.digits);
  const std::int64_t right_order = right.exponent + std::ssize(right.digits);
  if (left_order != right_order) return left_order < right_order ? -1 : 1;
  return std::clamp(left.digits.compare(right.digits), -1, 1);
}

}  // namespace

Decimal Decimal::parse(std::string_view text) {
  Decimal number;
  const std::size_t mark = text.find_first_of("eE");
  if (mark != std::string_view::npos) number.exponent = parse_exponent(text.substr(mark + 1));
  bool in_fraction = false;
  for (const char character : text.substr(0, mark)) {
    if (character == '-') {
      number.negative = true;
    } else if (character == '.') {
      in_fraction = true;
    } else {
      if (character != '0' || !number.digits.empty()) number.digits += character;
      if (in_fraction) --number.exponent;
    }
  }
  for (; number.digits.ends_with('0'); ++number.exponent) number.digits.pop_back();
  return number.is_zero() ? Decimal{} : number;
}

bool Decimal::is_multiple_of(const Decimal& divisor) const {
  if (is_zero()) return true;
  if (exponent < divisor.exponent) return false;
  // The divisor is below 10^18, so ten times a remainder fits in 64 bits.
  std::uint64_t modulus = 0;
  for (const char digit : divisor.digits) modulus = modulus * 10 + static_cast<unsigned>(digit - '0');
  if (modulus == 0) return false;
  std::uint64_t remainder = 0;
  for (const char digit : digits) remainder = (remainder * 10 + static_cast<unsigned>(digit - '0')) % modulus;
  // Each further zero brings a two and a five, and the divisor holds fewer than 64 of either.
  const std::int64_t zeros = std::min<std::int64_t>(exponent - divisor.exponent, 64);
  for (std::int64_t zero = 0; zero < zeros; ++zero) remainder = remainder * 10 % modulus;
  return remainder == 0;
}

Decimal Decimal::shifted(std::int64_t places) const {
  return is_zero() ? *this : Decimal{negative, digits, exponent + places};
}

std::string Decimal::plain() const {
  if (is_zero()) return "0";
  std::string text = digits;
  if (exponent >= 0) {
    text.append(static_cast<std::size_t>(exponent), '0');
  } else {
    const auto places = static_cast<std::size_t>(-exponent);
    if (text.size() <= places) text.insert(0, places + 1 - text.size(), '0');
    text.insert(text.size() - places, ".");
  }
  return negative ? "-" + text : text;
}

int compare_numbers(const Json& left, const Json& right) {
  // Rounding keeps order, so doubles that differ settle it.
  if (left.to_double() != right.to_double()) return left.to_double() < right.to_double() ? -1 : 1;
  if (left.number_text() == right.number_text()) return 0;
  const Decimal first = Decimal::of(left);
  const Decimal second = Decimal::of(right);
  if (sign_of(first) != sign_of(second)) return sign_of(first) < sign_of(second) ? -1 : 1;
  return sign_of(first) * compare_magnitudes(first, second);
}

bool is_whole_number(const Json& value) {
  if (!value.is_number()) return false;
  const std::string& text = value.number_text();
  const bool plain = std::none_of(text.begin(), text.end(), [](char c) { return c == '.' || c > '9'; });
  return plain || Decimal::of(value).is_integer();
}

}  // namespace cofferdam::policy
