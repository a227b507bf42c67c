// Shows a container a part of the sandbox that started it. The container gets the sandbox's own mounts, and
// not the host's folder: so its writes are staged, and what is hidden or read-only there is so for it too.
#pragma once

#include <string>
#include "base/os/fd.hpp"
#include "sandbox/plan/spec.hpp"
#include "sandbox/sandbox.hpp"

namespace cofferdam::run {

/// A detached copy of what the sandbox has at `path`. With `make`, a missing folder is made there.
Result<Fd> lend(const sandbox::Sandbox& sandbox, const sandbox::Spec& spec, const std::string& path,
                bool writable, bool make);

}  // namespace cofferdam::run
