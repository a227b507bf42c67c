// The verbs by which a user outside the sandbox reaches an authority.
//
//     approvals                                              the questions that wait
//     approve        {id, approved, by}                      answers one
//     policy                                                 {version, policy, tainted, approver}
//     policy.update  {policy, by, add?, approved?, dry_run?, version?}   an `Update`; may wait
//     decide         {tool, arguments, dry_run?}             {decision, rule, reason}; may wait
//     result         {tool, arguments, result, trusted?}     what an allowed call gave; may wait
//     taint          {source}
#pragma once

#include <optional>

#include "authority/authority.hpp"
#include "base/error.hpp"
#include "base/json.hpp"

namespace cofferdam::authority {

/// Nothing if the verb is none of the above.
std::optional<Result<Json>> answer_control(Authority& authority, const Json& request);
/// The members `by`, `approved`, `dry_run` and `version` of a request.
Proposal read_proposal(const Json& request);

}  // namespace cofferdam::authority
