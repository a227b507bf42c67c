// A rootless overlay answers EXDEV when a folder that was there before the run is renamed, which breaks `git
// mv`. This mends that from inside, with the command's own rights. Nothing about safety depends on it.
#pragma once

#include "base/error.hpp"
#include "sandbox/protocol/calls.hpp"

namespace cofferdam::sandbox::guest {

/// A folder on an overlay is dealt with in a child process.
void answer_rename(int listener, const seccomp_notif& notification);

}  // namespace cofferdam::sandbox::guest
