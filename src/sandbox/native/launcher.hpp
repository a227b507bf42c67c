// Hands a sandbox that has been built to a `Launcher`.
#pragma once

#include "base/os/fd.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::sandbox {

/// In the builder, whose working directory is the sandbox's root. Lets go of the host's mounts, and returns
/// the file that will take the launcher's errors.
Result<Fd> house_launcher(const Launcher& launcher);
/// Returns only on a failure.
Status become_launcher(const Launcher& launcher, int channel, int errors);

}  // namespace cofferdam::sandbox
