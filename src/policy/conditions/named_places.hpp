// The condition `places`: a value names no place on a network but those that are listed.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "policy/conditions/condition.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {

/// A test of any value, by every string in it. A place need have no scheme.
Result<ConditionPtr> read_places(const Json& written, PatternCompiler& patterns);

/// The first words of `text` that may be places, for such a list. One with no scheme also comes with each of
/// HTTP's.
std::vector<std::string> places_named_in(std::string_view text);

}  // namespace cofferdam::policy
