// Everywhere that one secret has been, across all runs. Its records are only ever written.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "assess/claims/claims.hpp"
#include "base/json/timestamp.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

struct TracedRun {
  std::string run;
  Timestamp time;
  std::vector<std::string> command;
  SecretClaims claims;

  void fields(Shape& shape);
};

/// In a snapshot, a memory store or a kept home.
struct TracedCopy {
  events::SecretStored stored;
  std::string run;
  Timestamp time;
  bool deleted = false;

  void fields(Shape& shape);
};

struct TracedRevocation {
  Timestamp time;
  std::string secret;
  std::optional<bool> at_issuer;  ///< For one at its issuer: whether that was confirmed.

  void fields(Shape& shape);
};

/// The ledger does not verify, so places may be missing. It comes first.
struct TracedGap {
  Timestamp time = now();
  std::string fault;

  void fields(Shape& shape);
};

using TraceRow = std::variant<TracedRun, TracedCopy, TracedRevocation, TracedGap>;

/// `secret` is a name, or a fingerprint or at least six digits of its start. A value is followed under every
/// name that it had, and a name through every value. Oldest first.
Result<std::vector<TraceRow>> trace_secret(const ledger::Ledger& ledger, const std::string& secret);

/// One row, safe to print.
std::string describe_trace_row(const TraceRow& row);

}  // namespace cofferdam::assess
