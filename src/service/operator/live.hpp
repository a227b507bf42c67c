// What the live runs say of themselves, and how any run is shown in a list.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "authority/approvals/question.hpp"
#include "base/os/environment.hpp"
#include "ledger/runs/account.hpp"

namespace cofferdam::service {

/// A run whose supervisor takes longer than this is shown as not answering.
inline constexpr Millis live_run_patience{2000};

struct LiveRun {
  bool answers = true;
  std::vector<authority::Question> questions;
};

/// Asks several at once, so that one that hangs delays no other.
std::map<std::string, LiveRun> ask_live_runs(const Environment& host, const std::vector<std::string>& runs);

/// `live` is null for a run that is not.
Json listed_run(const ledger::RunAccount& account, const LiveRun* live);
/// With the `lines` that an approver is shown.
Json listed_question(authority::Question question, const std::string& run);

}  // namespace cofferdam::service
