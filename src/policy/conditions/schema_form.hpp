// Reads the `schema` of a rule: JSON Schema 2020-12, with the standard's meaning.
#pragma once

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/conditions/condition.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {

/// Annotations are ignored. Any keyword that would not be enforced is bad input.
Result<ConditionPtr> read_schema(const Json& schema, PatternCompiler& patterns);

}  // namespace cofferdam::policy
