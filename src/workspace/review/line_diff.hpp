// The difference between two texts, for a person to review.
#pragma once

#include <string>
#include <string_view>

namespace cofferdam::workspace {

/// Hunks in the unified format, with three lines of context. Hidden characters are spelled out, so that a
/// line can hide neither itself nor its neighbours. Empty if the texts are equal.
std::string line_diff(std::string_view before, std::string_view after);

}  // namespace cofferdam::workspace
