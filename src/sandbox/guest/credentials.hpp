// With an image, the guest holds the capabilities of root inside, and each child becomes one of its users.
#pragma once

#include <string>

#include "base/error.hpp"

namespace cofferdam::sandbox::guest {

/// For the guest itself. Unless it is root inside, it acts with no more rights over files than its own
/// user's.
void set_capabilities_aside();

/// For a child: becomes USER[:GROUP] as the image's files now define it, and returns that user's home. Pipes
/// and terminals among the standard streams become that user's too, so that /dev/stdout can be opened.
Result<std::string> become_user(const std::string& name);
/// For the probe: the most that a command can be.
Status become_root();

}  // namespace cofferdam::sandbox::guest
