// Text that looks like what a person meant and is not, as a paste from a web page or from macOS gives.
#pragma once

#include <string_view>

namespace cofferdam {

/// A space other than the plain one.
bool is_wide_space(char32_t character);
/// Whether a space or something invisible stands at an end. A last newline is how a text of several lines
/// ends, and one that is all blank is meant so.
bool has_stray_end(std::string_view text);
/// Whether such a space or something invisible stands anywhere.
bool holds_unseen(std::string_view text);
/// What in `text` the same words would not hold if they were typed, as in "a no-break space". Empty if
/// nothing.
std::string_view lookalike_in(std::string_view text);

}  // namespace cofferdam
