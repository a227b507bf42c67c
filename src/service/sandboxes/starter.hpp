// Starts one run of a user's sandbox, with no more authority than its record and the ceiling give.
#pragma once

#include <memory>
#include <string>

#include "fleet/holder.hpp"
#include "service/sandboxes/user_store.hpp"

namespace cofferdam::service {

/// Returns once the gate has spoken. If it passed, the caller's policy and revocations are in force. The
/// record's wish must be within `ceiling`. `snapshot` replaces the home, unless it is empty.
Result<std::shared_ptr<fleet::Holder>> start_run(const config::Config& ceiling, const std::string& user,
                                                 const SandboxRecord& record, const std::string& snapshot,
                                                 const Environment& host);

/// Returns once the run's broker has stopped adding that credential.
Status revoke_in_run(const Environment& host, const std::string& run, const std::string& secret);

}  // namespace cofferdam::service
