// What needs a caller now, as far as their roles show it.
#pragma once

#include "base/os/environment.hpp"
#include "service/access/identity.hpp"
#include "service/operator/history.hpp"

namespace cofferdam::service {

/// A part that cannot be read is named under `faults`, and hides no other.
Json overview_for(const Identity& caller, History& history, const ledger::Ledger& ledger,
                  const Environment& host);

}  // namespace cofferdam::service
