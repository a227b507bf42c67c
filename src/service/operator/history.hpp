// The service's way into the index of runs.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>
#include "ledger/runs/index.hpp"

namespace cofferdam::service {

/// Thread-safe. An index that cannot be opened, on a full disk perhaps, is tried again at the next use and
/// keeps nothing else from working.
class History {
 public:
  explicit History(const ledger::Ledger& ledger) : ledger_(ledger) {}

  Result<ledger::RunIndex*> index();
  /// Nothing for an unknown run. `run` is a whole id.
  Result<std::optional<ledger::RunAccount>> account_of(const std::string& run);
  /// A break in the ledger's chain. Each call follows one more stretch of it, round and round, so that an old
  /// event that was changed shows too.
  Result<std::optional<std::string>> chain_fault();

 private:
  const ledger::Ledger& ledger_;
  std::mutex mutex_;
  std::optional<ledger::RunIndex> index_;

  std::mutex following_;
  std::int64_t followed_ = 0;  ///< The last event of the stretch before.
  std::optional<std::string> fault_;
  Deadline rest_{Millis(0)};
};

/// Whose run something happened in.
struct Origin {
  std::optional<std::string> owner;
  std::optional<std::string> name;
  std::string campaign;

  static Origin of(const std::optional<ledger::RunAccount>& account);
  /// `item` with these fields.
  [[nodiscard]] Json added_to(Json item) const;
};

/// Applies a search to what the index does not hold, by the index's rules. It looks up each run once.
class Sieve {
 public:
  Sieve(History& history, ledger::Search search);

  /// Nothing if the search does not take what happened in `run` at `time`, and reads as `text`.
  Result<std::optional<Origin>> take(const std::string& run, Time time, const std::string& text);

 private:
  History& history_;
  ledger::Search search_;
  std::string words_;
  std::map<std::string, std::pair<Origin, std::optional<ledger::Verdict>>> runs_;
};

}  // namespace cofferdam::service
