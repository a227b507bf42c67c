// How this module's events reach the ledger, from a run or from a command.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "ledger/events/entry.hpp"

namespace cofferdam::secrets {
class Matcher;
}

namespace cofferdam::storage {

using Recorder = std::function<Status(events::Entry)>;

/// For use outside a run. Opens the ledger at the first event. `run` may be empty.
Recorder ledger_recorder(std::string state, std::string run);

/// Records `secret.stored` for each credential in what was written to the memory `name`, and returns how many
/// there are. `known` holds the run's own secrets, and may be null.
Result<std::size_t> record_exposures(const Recorder& record, const std::string& name, std::string_view text,
                                     const secrets::Matcher* known);

}  // namespace cofferdam::storage
