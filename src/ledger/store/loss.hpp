// Noticing that events are gone. A ledger whose log was cut is a sound, shorter ledger, and an emptied one
// looks new, so the last link is also kept outside the database, in ledger.db-head. `ledger` is always the
// database's path.
#pragma once

#include <optional>
#include <string>

#include "base/os/fd.hpp"
#include "ledger/events/run.hpp"
#include "ledger/store/chain.hpp"
#include "ledger/store/patience.hpp"

namespace cofferdam::ledger {

struct Mark {
  Link link;  ///< The database held this once. It may hold more: the mark is written after the commit.
  /// Neither the mark nor the log is synced at once, so a loss of power may have kept one without the other.
  bool predates_boot = false;
};

/// Nothing if there is none yet. Read it before the database, which another process may add to.
Result<std::optional<Mark>> read_mark(const std::string& ledger);

/// Not thread-safe.
class MarkWriter {
 public:
  explicit MarkWriter(const std::string& ledger) : ledger_(ledger), patience_(ledger) {}
  /// Moves the mark forward to `link`; backward too, `after_loss`.
  Status write(const Link& link, bool after_loss);

 private:
  std::string ledger_;
  Patience patience_;
  Fd file_;
};

/// What the database lacks of all that `mark` says it held.
Result<std::optional<events::LedgerLoss>> find_loss(Database& database, const Mark& mark);
Failure damage_of(const std::string& ledger, const events::LedgerLoss& loss);

enum class Presence : std::uint8_t { whole, never_made, emptied, removed };
/// Ask before SQLite opens it, since that deletes the log of an empty database.
Presence presence_of(const std::string& ledger);
/// For a database that was removed: renames the files that were beside it, which hold its latest events.
/// Nothing if another process was quicker.
Result<std::optional<events::LedgerLoss>> set_remains_aside(const std::string& ledger);
/// Only one process at a time makes a ledger.
Result<Fd> take_turn(const std::string& ledger);

}  // namespace cofferdam::ledger
