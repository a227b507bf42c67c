// Says why a value fails a condition, in words that an agent can act on.
#pragma once

#include <cstddef>
#include <string>

#include "base/json/json.hpp"
#include "policy/conditions/condition.hpp"

namespace cofferdam::policy {

/// Appends "`to[1]` must match `*@corp.test`" to `text`, for the first fault. The arguments must fail.
void append_mismatch(std::string& text, const Condition& condition, const Json& arguments,
                     const Provenance* provenance);

/// How many of the condition's demands the value misses, to find the rule that came nearest.
std::size_t count_mismatches(const Condition& condition, const Json& value, const Provenance* provenance);

}  // namespace cofferdam::policy
