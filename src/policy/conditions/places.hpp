// The conditions `url` and `beneath`. Both are made of patterns, so the prover needs nothing new for them.
#pragma once

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/conditions/condition.hpp"
#include "policy/conditions/short_form.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {

/// A test of a string, from `{scheme, host, port, path, query}`. Where doubt fails, the string must be a URL
/// that every client reads alike. Where it matches, so does any string that is not plainly somewhere else.
Result<ConditionPtr> read_url(const Json& written, Doubt doubt, PatternCompiler& patterns);

/// The same for a folder and the paths in it.
Result<ConditionPtr> read_beneath(const Json& written, Doubt doubt, PatternCompiler& patterns);

}  // namespace cofferdam::policy
