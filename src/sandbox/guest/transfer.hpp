// Files in and out, with no program of the sandbox's. Paths are resolved inside and with a command's rights,
// so a link that the agent left leads nowhere that the agent could not go.
#pragma once

#include <string>

#include "base/error.hpp"
#include "base/ipc/channel.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::guest {

/// A relative path starts at `directory`. Writing makes the folders above the file, and a file appears whole
/// or not at all. Reading anything but a regular file is ENOENT.
Status transfer_file(const protocol::Transfer& order, const std::string& directory, const Channel& content);

}  // namespace cofferdam::sandbox::guest
