// The control socket of a live run. It lies in the state folder, which is never mounted inside, and answers
// only the user who started the run.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/json.hpp"

namespace cofferdam::run {

/// The ids of the runs that are live, oldest first.
std::vector<std::string> live_runs(const Environment& host);

/// Sends `{verb, ...}` to a live run and returns the answer of the part that takes it. The run itself takes
/// "status", "freeze", "thaw" and "stop" (with a `reason`).
Result<Json> send_control(const Environment& host, const std::string& run, const Json& request,
                          Millis timeout = Millis(10000));

}  // namespace cofferdam::run
