// A run's events in words, short enough to read.
#pragma once

#include <cstddef>
#include <vector>

#include "base/json.hpp"
#include "ledger/ledger.hpp"

namespace cofferdam::assess {

inline constexpr std::size_t max_timeline_rows = 400;

/// `{rows: [{time, offset_ms, kind, tone, text, count}], omitted}`. A tone is "alarm", "refused", "note" or
/// "allowed". Repeats are folded. Past the limit, rows are dropped in the reverse of that order, so that a
/// flood cannot push an alarm out.
Json build_timeline(const std::vector<ledger::Event>& events);

}  // namespace cofferdam::assess
