// Where a caller's path leads inside. The caller can change that at any moment, and nothing rests on it: what
// is judged and then written is the path that comes out here.
#pragma once

#include "workspace/live/call.hpp"

namespace cofferdam::workspace {

struct Found {
  std::string path;         ///< Absolute, and through no symlink.
  bool is_named = true;     ///< It did not end with "." or "..".
  bool is_covered = false;  ///< A file is mounted on it.
  dev_t folders_device = 0;
  bool is_folder = false;
  bool lacks_folder = false;  ///< A folder on the way to it does not exist.
};

/// `root` is the sandbox's. Nothing if the path leads nowhere. Thread-safe.
std::optional<Found> look_up(int root, pid_t caller, const CallersPath& path);

}  // namespace cofferdam::workspace
