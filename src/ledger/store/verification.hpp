// Whether a ledger holds all that was written to it, unchanged.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json/record.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::ledger {

struct Verification {
  std::int64_t events = 0;
  std::string head;                  ///< The last hash. Keep a copy elsewhere to detect a rewritten chain.
  std::optional<std::string> fault;  ///< Nothing if the chain holds.
  std::vector<events::LedgerLoss> losses;  ///< That the ledger itself has on record.

  /// For writing only.
  void fields(Shape& shape) {
    bool ok = !fault;
    shape.field("ok", ok);
    shape.field("events", events);
    shape.field("head", head);
    shape.defaulted("fault", fault);
    shape.sparse("losses", losses);
  }
};

/// `path` is the database's. Changes no file, so what is damaged stays as evidence.
Result<Verification> verify(const std::string& path);

}  // namespace cofferdam::ledger
