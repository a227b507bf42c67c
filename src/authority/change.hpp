// What a new policy changes, as a question for the approver.
#pragma once

#include <string>
#include <vector>

#include "authority/authority.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {

inline constexpr const char* ready_rules_proposer = "ready";

/// Runs the prover.
Change describe_change(const policy::Policy& before, const policy::Policy& after);

/// Whether it is proven that `after` grants nothing new outside the tools that `globs` name. One witness
/// cannot show this: a draft may widen many tools at once.
bool widens_only(const policy::Policy& before, const policy::Policy& after,
                 const std::vector<std::string>& globs);

/// The answer that came with a proposal, if it counts.
std::optional<Answer> answer_given_with(const Proposal& proposal, const Approvals& approvals);

/// Records that `update` was not applied.
void record_refusal(Journal& journal, const Update& update);

}  // namespace cofferdam::authority
