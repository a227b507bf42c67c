// Runs what the search found through the evaluator. Only what that confirms becomes a witness.
#pragma once

#include <optional>
#include <vector>

#include "prover/outcome.hpp"
#include "prover/prover.hpp"

namespace cofferdam::prover {

/// Gives both policies the call of each situation in turn, again and again while that uses up a limit of
/// `before`. The witness is the first call that `after` treats more kindly.
std::optional<Witness> replay(const policy::Policy& before, const policy::Policy& after,
                              const std::vector<Sample>& situations);

}  // namespace cofferdam::prover
