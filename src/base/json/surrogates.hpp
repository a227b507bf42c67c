// JavaScript and Python write half of a surrogate pair into JSON wherever a text was cut inside a character.
// Readers keep it, drop it, or cut the string there, so it is taken for U+FFFD here, as their own UTF-8
// encoders take it. `parse_json` does that; whoever passes on the text that it judged must pass on the same.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cofferdam {

/// `json` with `\ufffd` for each escape of a lone surrogate, so of the same length. Nothing if it has none.
std::optional<std::string> mend_surrogates(std::string_view json);

}  // namespace cofferdam
