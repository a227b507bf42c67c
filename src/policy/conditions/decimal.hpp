// Exact arithmetic on numbers as JSON writes them, so that 0.1 is a tenth and 2^53 + 1 is not 2^53.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/json/json.hpp"

namespace cofferdam::policy {

/// `digits` times ten to the `exponent`. Each value has one form: no zero leads or ends `digits`.
struct Decimal {
  /// The most significant digits that a divisor may have.
  static constexpr std::size_t max_divisor_digits = 18;

  bool negative = false;
  std::string digits;  ///< Empty for zero.
  std::int64_t exponent = 0;

  /// `text` must be a number in JSON's grammar. An absurd exponent is clamped, far beyond any in a policy.
  static Decimal parse(std::string_view text);
  static Decimal of(const Json& number) { return parse(number.number_text()); }

  [[nodiscard]] bool is_zero() const { return digits.empty(); }
  [[nodiscard]] bool is_integer() const { return exponent >= 0; }
  [[nodiscard]] bool is_multiple_of(const Decimal& divisor) const;
  /// This times ten to the `places`.
  [[nodiscard]] Decimal shifted(std::int64_t places) const;
  /// Without an exponent, so as long as the exponent is large.
  [[nodiscard]] std::string plain() const;
};

/// Negative, zero or positive as the number `left` is below, at or above the number `right`.
int compare_numbers(const Json& left, const Json& right);
/// 1.0 and 1e2 are.
bool is_whole_number(const Json& value);

}  // namespace cofferdam::policy
