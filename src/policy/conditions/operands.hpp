// Checks on the numbers, literals and patterns that stand in a rule, shared by `args` and `schema`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {

inline constexpr std::size_t max_number_digits = 100;
inline constexpr std::int64_t max_number_exponent = 400;

/// "`KEY` must be WANTED, not a string" at the value's line, unless the value is of `type`.
Status expect_type(const Json& value, Json::Type type, std::string_view key, std::string_view wanted);
/// Every number in the value, at any depth, is within the limits above.
Status check_literal(const Json& value);
Status check_number(const Json& value, std::string_view key);
/// Compiles `regex`, which was made from the string `written`. Errors show that string and its line.
Result<PatternPtr> compile_written(PatternCompiler& patterns, const Json& written, const std::string& regex,
                                   Extent extent);

}  // namespace cofferdam::policy
