// What has to be known of a workspace that its changes alone do not show.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "storage/tree.hpp"

namespace cofferdam::workspace {

/// The things through which a protected path can reach an ordinary-looking one. Paths are absolute.
struct Survey {
  std::vector<std::string> links;
  std::vector<std::string> repositories;  ///< Folders that hold a `.git` or a `HEAD`.

  void note(const std::string& path, bool is_link);
};

/// Lists every folder and examines no file. Gives up with an error once `cancelled` is set.
Result<Survey> survey(const std::vector<std::string>& roots, const std::atomic<bool>* cancelled = nullptr);

/// The mount points strictly below `root`, given the text of /proc/self/mountinfo.
std::vector<std::string> submounts(const std::string& root, const std::string& mount_table);

struct SeenFile {
  std::string path;  ///< Relative.
  storage::Node node;
};

struct Ownership {
  static constexpr std::size_t max_examined = 2000;
  /// Relative paths with another owner or group, which an overlay cannot copy up. What lies below one is left
  /// out.
  std::vector<std::string> foreign;
  std::vector<SeenFile> files;  ///< The regular files that were examined.
  bool complete = true;
};
/// Examines the entries nearest to the root, up to the limit.
Ownership check_ownership(const std::string& root);

}  // namespace cofferdam::workspace
