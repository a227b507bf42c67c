// What a call of Claude Code's is made of: the commands in its command line, and the files that it names.
// Rules see this as one more argument, so the evaluator and the prover need know nothing of shells.
#pragma once

#include <string>
#include <string_view>
#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {

inline constexpr std::string_view parts_argument = "$parts";

/// For `Bash`, `Grep` and `Glob` called in `folder`, and otherwise null. docs/reference/hooks.md lists its
/// members. It parses what an agent wrote, so a run leaves it to a worker.
Json parts_of(const Call& call, const std::string& folder);

/// `call` with `parts`, if a rule of `policy` for its tool names them. What the caller gave under that name
/// is dropped.
Call with_parts(const Policy& policy, Call call, const Json& parts);

}  // namespace cofferdam::policy
