// Finds a string that passes some patterns, fails others and has a length in a range, or proves there is
// none.
#pragma once

#include <vector>

#include "base/clock.hpp"
#include "prover/outcome.hpp"

namespace cofferdam::prover {

/// The literals are of the kinds `pattern`, `one_of`, `min_size` and `max_size`. Gives a shortest string.
Outcome find_string(const std::vector<Literal>& literals, const Deadline& deadline);

}  // namespace cofferdam::prover
