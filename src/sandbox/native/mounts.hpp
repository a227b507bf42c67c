// The kernel's calls for making mounts, by descriptor.
#pragma once

#include <sys/mount.h>

#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::sandbox {

inline constexpr unsigned no_privileges = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

using MountOptions = std::vector<std::pair<const char*, std::string>>;

/// Detached. An option with no value is a flag.
Result<Fd> new_file_system(const char* type, const MountOptions& options, unsigned attributes);
Status add_attributes(int tree, unsigned attributes, unsigned flags);
/// A detached copy of what is at `path`, submounts included.
Result<Fd> copy_tree(int path, unsigned attributes);
Status attach(int tree, int target);
/// A path of the host's, through no symlink. The working directory is the host's root while we build.
Result<Fd> open_source(const std::string& path);

}  // namespace cofferdam::sandbox
