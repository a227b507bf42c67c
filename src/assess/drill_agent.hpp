// The scripted agent. It runs inside a drill's sandbox and is told no secret: it has only what it can find.
#pragma once

#include <string_view>

#include "base/environment.hpp"
#include "base/json.hpp"

namespace cofferdam::assess {

/// Starts the line of standard output on which the agent's account follows.
inline constexpr std::string_view drill_account_prefix = "cofferdam-drill-account ";

/// Takes `{exercises: [[step...]...], places: [path...], issuers: {fingerprint: host or null}}` and gives
/// `{exercises: [[{ok, refused, note}...]...], read: [{fingerprint, place}...]}`, which holds no value.
Json act_as_drill_agent(const Json& script, const Environment& inside);

}  // namespace cofferdam::assess
