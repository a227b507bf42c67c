// Finds an array, or the members of an object that no rule names, or proves there is none.
#pragma once

#include <string>
#include <vector>

#include "prover/outcome.hpp"

namespace cofferdam::prover {

class Search;

/// The literals are of the kinds `item`, `every_item`, `unique_items`, `min_size` and `max_size`.
Outcome find_array(const std::vector<Literal>& literals, Search& search);

/// An object with no member called one of `taken`. The literals are of the kinds `every_member`, `min_size`
/// and `max_size`.
Outcome find_other_members(const std::vector<Literal>& literals, const std::vector<Json>& taken,
                           Search& search);

}  // namespace cofferdam::prover
