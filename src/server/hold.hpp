// The inside of a holder process; holder.hpp is its other end.
//
// The parent sends a `Launch` and gets `{run, gate, refusal}`. It then sends `{start: Execution}` with a
// channel and an input file for each command, and at last `{exit_code}`. Whatever ends the run, the holder's
// last message is `{summary, error}`.
#pragma once

#include "base/channel.hpp"
#include "base/environment.hpp"

namespace cofferdam::server {

/// Must be called on the main thread of a process that has no other.
Status hold_run(const Channel& parent, const Environment& host);

}  // namespace cofferdam::server
