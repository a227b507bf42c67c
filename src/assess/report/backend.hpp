// Which back end a run had. It is what the gate proved, and not what the config asked for.
#pragma once

#include <optional>
#include <string>
#include "ledger/events/run.hpp"

namespace cofferdam::assess {

/// "native" or "gvisor". Nothing if the gate let nothing start, or the sandbox was somebody else's.
std::optional<std::string> backend_shown(events::Intent intent, const events::Gate& gate);

}  // namespace cofferdam::assess
