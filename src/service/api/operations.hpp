// Everything that the service does, by subject. A test holds this list and assets/openapi.json equal.
#pragma once

#include <string>
#include <vector>

#include "ledger/events/run.hpp"
#include "service/api/exchange.hpp"

namespace cofferdam::service {

/// Health, metrics, the API's description, the console's files and its sessions.
std::vector<Operation> site_operations();
/// A user's sandboxes, snapshots and secrets.
std::vector<Operation> sandbox_operations();
/// Commands, background processes and ports inside a sandbox.
std::vector<Operation> command_operations();
/// Its files and folders.
std::vector<Operation> file_operations();
/// A sandbox's policy and decisions, and the approver's questions.
std::vector<Operation> policy_operations();
/// One run or alert, events, reports and audits.
std::vector<Operation> record_operations();
/// The overview, and searches of runs, denials, alerts, questions and campaigns.
std::vector<Operation> search_operations();

std::vector<Operation> all_operations();

/// Answers 403 with the verdict and its witness.
Status reply_with_excess(Exchange& exchange, const Excess& excess);
/// The `run.start` event of the run with exactly this id. An unknown one has the code ENOENT.
Result<events::RunStart> start_of_run(const ledger::Ledger& ledger, const std::string& run);

/// Of the latest event of `run`, or of any run if that is empty; 0 if there is none.
Result<std::int64_t> latest_sequence(const ledger::Ledger& ledger, const std::string& run);

}  // namespace cofferdam::service
