// The four claims about each secret of a run, from its events. No claim is inferred from another: a `yes`
// needs an event of its own, and a `no` needs a `secret.coverage` event that says we would have seen it. Any
// complete one is enough, so an observer that sees more than the run did, such as a drill's mocks, adds its
// own.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ledger/events/assessment.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

using events::Answer;
using events::four_claims;
using events::SecretClaims;

/// For the events of several runs: the one name of what `run` calls `name`.
using SecretNaming = std::function<std::string(const std::string& run, const std::string& name)>;

/// One row for each secret that the events name, in order of first mention.
std::vector<SecretClaims> judge_claims(const std::vector<ledger::Event>& events,
                                       const SecretNaming& naming = nullptr);

/// For a record that does not verify: an event may be missing from it, so no claim stays `no`.
void withdraw_denials(std::vector<SecretClaims>& rows, const std::string& fault);

/// "yes", "no" or "not observable".
std::string describe_answer(Answer answer);

}  // namespace cofferdam::assess
