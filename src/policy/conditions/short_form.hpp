// Reads the `args` of a rule: the short form, which errs on the safe side.
#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/conditions/condition.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {

/// What becomes of a value that is absent, of the wrong type, or only in part as described.
enum class Doubt : std::uint8_t {
  fails,    ///< In a rule that grants.
  matches,  ///< In a rule that restricts.
};

/// `others` lets unnamed arguments pass; where doubt matches they always do.
Result<ConditionPtr> read_args(const Json& args, Doubt doubt, bool others, PatternCompiler& patterns);

}  // namespace cofferdam::policy
