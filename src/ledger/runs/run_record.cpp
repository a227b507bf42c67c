#include "ledger/runs/run_record.hpp"

#include <algorithm>

namespace cofferdam::ledger {

Result<RunRecord> read_run_record(const Ledger& ledger, const std::string& run) {
  constexpr std::int64_t always_followed = 100'000;
  std::int64_t after = 0;
  TRY(ledger.each({.limit = 1, .newest_first = true},
                  [&](const Event& latest) { after = latest.sequence - always_followed; }));
  TRY(ledger.each({.run = run, .limit = 1},
                  [&](const Event& first) { after = std::min(after, first.sequence - 1); }));
  RunRecord record;
  const ChainWalk walk{.after = std::max<std::int64_t>(after, 0),
                       .visit = [&](const StoredEvent& event, const std::string& /*fault*/) -> Status {
                         if (event.run == run) record.events.push_back(event.read());
                         return {};
                       }};
  record.chain = TRY(walk_chain(ledger, walk));
  record.account = account_of(record.events);
  if (record.chain.fault) record.account.add_gap(*record.chain.fault);
  return record;
}

}  // namespace cofferdam::ledger
