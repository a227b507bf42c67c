// How programs inside come to trust the run's authority, with no flag and no proxy variable.
#pragma once

#include <vector>

#include "broker/terms/options.hpp"
#include "broker/terms/protocol.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::broker {

/// For the clients that do not look where the system keeps its certificates. What the user has set stays.
void plan_trust(const Options& options, sandbox::Spec& spec);

/// `authority` is the broker's first answer. All TLS ends at the broker, so the system's own authorities are
/// in the bundle only if a raw TCP route can lead to a real server. Most clients parse all of it at each
/// start.
Result<std::vector<sandbox::File>> trust_files(const std::optional<protocol::Authority>& authority,
                                               const std::vector<policy::Route>& routes);
/// Gives those of the files that belong in the home their place there.
std::vector<sandbox::File> place_trust_files(std::vector<sandbox::File> files, const sandbox::Spec& spec);

}  // namespace cofferdam::broker
