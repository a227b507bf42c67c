// Planting a canary's file in a sandbox without leaving it on the host.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// The content is always a file of the sandbox's own. In a kept home or a staged workspace it is mounted over
/// an empty file, which is made here and removed again.
class CanaryFiles {
 public:
  /// Refuses a path that would have to be made in a folder of the user's.
  Status plant(sandbox::Spec& spec, const std::string& path, const std::string& content);
  /// Once the sandbox has ended.
  void clear_away();

 private:
  struct Made {
    Fd folder;
    std::string name;
    bool is_folder;
  };

  Status make_mount_point(const sandbox::Mount& mount, const std::string& relative);

  std::vector<Made> made_;
};

}  // namespace cofferdam::run
