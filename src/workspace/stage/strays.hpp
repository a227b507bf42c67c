// What a run writes outside its workspace, where it does not mean to throw it away: beside the workspace, in
// plain sight in its home, or as a git worktree anywhere. Inside, those places last only as long as the run.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "storage/tree.hpp"

namespace cofferdam::workspace {

/// All paths are absolute, as the run sees them.
struct StrayRules {
  std::string workspace;
  std::string home;
  std::set<std::string> mounts;  ///< What lies at or below one of these belongs to another place.
};

/// One of the sandbox's own file systems. Not thread-safe.
class StrayPlace {
 public:
  /// Before any command has started. The root of `tree` is the place's path. Of a place that is `kept`, only
  /// what lies beside the workspace is of interest.
  static Result<StrayPlace> watch(storage::Tree tree, StrayRules rules, bool kept);

  /// The files and folders that have appeared since and hold a file, and those of `worktrees` that lie here.
  Result<std::vector<std::string>> find(const std::vector<std::string>& worktrees);
  /// Copies one to the same path below `keep`, and counts its files.
  Result<std::size_t> copy(const std::string& stray, storage::Tree& keep);

 private:
  StrayPlace(storage::Tree tree, StrayRules rules, bool kept)
      : tree_(std::move(tree)), rules_(std::move(rules)), kept_(kept) {}
  [[nodiscard]] bool is_scratch(const std::string& path) const;
  Result<std::vector<std::string>> unknown_entries();
  Result<bool> holds_a_file(const std::string& path);

  storage::Tree tree_;
  StrayRules rules_;
  bool kept_;
  std::set<std::string> known_;  ///< What was there at the start.
};

/// Makes the folder in which the strays of `run` are kept, and removes those that are past
/// `time_kept_for_undo`.
Result<std::string> make_stray_folder(const std::string& state, const std::string& run);

}  // namespace cofferdam::workspace
