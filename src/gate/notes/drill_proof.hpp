// `[gate] require_drill`. The proof is the drill's own record in the ledger, which a bundle then carries.
#pragma once

#include <string>
#include "gate/notes/fingerprint.hpp"
#include "gate/report.hpp"

namespace cofferdam::gate {

/// Adds the probe `drill`, which passes if the latest drill under the fingerprint of `setup` did.
Status require_drill(const std::string& state, const Setup& setup, Report& report);

}  // namespace cofferdam::gate
