// Writes the files that come to the guest. Each takes its name only once it is whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/ipc/channel.hpp"

namespace cofferdam::sandbox::guest {

/// Writes through a symlink at `path`, as a shell would.
Status receive_file(const std::string& path, std::optional<std::uint32_t> mode, const Channel& content);
/// Replaces what is in the way, as tar does, but never a folder by a file or a file by a folder.
Status receive_tree(const std::string& folder, bool owners, const Channel& content);

}  // namespace cofferdam::sandbox::guest
