// Runs what the search found through the evaluator. Only what that confirms becomes a witness.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "prover/outcome.hpp"
#include "prover/prover.hpp"

namespace cofferdam::prover {

/// Gives both policies the call of each situation in turn, up to `repeats` times or until `after` denies it.
/// The witness is the first call that `after` treats more kindly.
std::optional<Witness> replay(const policy::Policy& before, const policy::Policy& after,
                              const std::vector<Sample>& situations, std::uint64_t repeats,
                              const Deadline& deadline);

}  // namespace cofferdam::prover
