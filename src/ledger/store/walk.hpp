// Reading events along the hash chain. What is read this way passes through no index and no summary, so
// reports and audits rest on it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/json/record.hpp"
#include "ledger/store/chain.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::ledger {

/// A row as it is stored. Its texts last only as long as the call that it is passed to.
struct StoredEvent {
  std::int64_t sequence = 0;
  std::int64_t time = 0;
  std::string_view run;
  std::string_view kind;
  std::string_view fields;
  std::string_view hash;

  /// The columns are in the order of the members.
  static StoredEvent in(const Row& row);
  [[nodiscard]] Event read() const;
};

/// What following a stretch of the chain showed.
struct ChainCheck {
  std::int64_t from = 1;             ///< The first event that was followed.
  Link last;                         ///< The last.
  std::optional<std::string> fault;  ///< The first; nothing if the stretch holds.

  [[nodiscard]] bool ok() const { return !fault; }
  /// For writing only.
  void fields(Shape& shape);
};

struct ChainWalk {
  std::int64_t after = 0;   ///< Start behind this event, whose stored hash is taken as it stands.
  std::int64_t limit = -1;  ///< Stop after so many. The head is checked only if it is reached.
  /// `fault` is empty if the event follows from the one before. The walk goes on past one that does not.
  std::function<Status(const StoredEvent& event, const std::string& fault)> visit;
  std::function<void(std::size_t done, std::size_t total)> progress;
};

/// Sees one moment of the ledger, on a connection of its own. Damage is a `fault`, and no error.
Result<ChainCheck> walk_chain(const Ledger& ledger, const ChainWalk& walk);
/// The link of one event, as it is stored; nothing if there is no such event.
Result<std::optional<Link>> stored_link(Database& database, std::int64_t sequence);

}  // namespace cofferdam::ledger
