// Everything that waits for this user's answer: the questions of live runs, and held tools.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "authority/approvals/question.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::run {

/// Those of a live run have `run`.
Result<std::vector<authority::Question>> open_questions(const Environment& host);
Status answer_question(const Environment& host, const authority::Question& question, bool approved,
                       authority::Scope scope = authority::Scope::once);

/// The live run whose id starts with `prefix`; with none, the only one that is no tool server's sandbox.
Result<std::string> choose_live_run(const Environment& host, const std::optional<std::string>& prefix);
/// The live runs whose workspace holds the working directory; if there are none, those in its worktrees.
std::vector<std::string> live_runs_here(const Environment& host);

/// How the ledger names the person at this terminal.
std::string user_name();

}  // namespace cofferdam::run
