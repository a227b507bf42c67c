// Everywhere that one secret has been, across all runs.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "ledger/ledger.hpp"

namespace cofferdam::assess {

/// `secret` is a name, or a fingerprint or at least six digits of its start. A value is followed under every
/// name that it had, and a name through every value. Oldest first, the rows are
///
///     {type: "run", run, time, command, ...the fields of SecretClaims::to_json}
///     {type: "snapshot" | "memory" | "home", name, run, time, secret, fingerprint, deleted}
///     {type: "revocation", time, secret}
Result<std::vector<Json>> trace_secret(const ledger::Ledger& ledger, const std::string& secret);

/// One row, safe to print.
std::string describe_trace_row(const Json& row);

}  // namespace cofferdam::assess
