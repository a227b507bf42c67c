// How many files a run changed.
#pragma once

#include <cstdint>
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

struct FileCount {
  std::uint64_t all = 0;
  std::uint64_t held = 0;  ///< Those of them that wait.
};

/// Folders do not count, and of git's own files only those that wait for review.
FileCount count_files(const Stage& stage);

}  // namespace cofferdam::workspace
