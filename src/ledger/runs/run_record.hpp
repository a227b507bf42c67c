// One run's events, with whether the chain behind them holds.
#pragma once

#include <string>
#include <vector>

#include "ledger/runs/account.hpp"
#include "ledger/store/walk.hpp"

namespace cofferdam::ledger {

struct RunRecord {
  std::vector<Event> events;
  ChainCheck chain;
  /// `broken` if the chain does not hold anywhere in what was followed: nothing then vouches for the run.
  RunAccount account;
};

/// Follows the chain from the run's first event to the head, and over the latest 100,000 events in any case.
/// `run` is a whole id; see `Ledger::find_run`.
Result<RunRecord> read_run_record(const Ledger& ledger, const std::string& run);

}  // namespace cofferdam::ledger
