#include "policy/conditions/operands.hpp"

#include <cstdlib>

#include "base/text/text.hpp"
#include "policy/conditions/decimal.hpp"

namespace cofferdam::policy {

Status expect_type(const Json& value, Json::Type type, std::string_view key, std::string_view wanted) {
  if (value.type() == type) return {};
  return bad_value(value, "`{}` must be {}, not {}", printable(key, 80), wanted, value.type_name());
}

Status check_literal(const Json& value) {
  for (const Json& item : value.items()) TRY(check_literal(item));
  for (const Json::Member& member : value.members()) TRY(check_literal(member.second));
  if (!value.is_number()) return {};
  const Decimal number = Decimal::of(value);
  if (number.digits.size() <= max_number_digits && std::abs(number.exponent) <= max_number_exponent)
    return {};
  return bad_value(value, "the number {} is past the limit of {} digits and an exponent of {}",
                   printable(value.number_text(), 40), max_number_digits, max_number_exponent);
}

Status check_number(const Json& value, std::string_view key) {
  TRY(expect_type(value, Json::Type::number, key, "a number"));
  return check_literal(value);
}

Result<PatternPtr> compile_written(PatternCompiler& patterns, const Json& written, const std::string& regex,
                                   Extent extent) {
  Result<PatternPtr> pattern = patterns.compile(regex, extent);
  if (pattern) return pattern;
  return bad_value(written, "the pattern `{}` is refused: {}", printable(written.text(), 80),
                   pattern.error().message);
}

}  // namespace cofferdam::policy
