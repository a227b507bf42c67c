// Decides whether one change may reach the host without review.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "workspace/git/layout.hpp"
#include "workspace/protect/protection.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {

struct Judgement {
  std::string guard;  ///< Why it must be reviewed; empty if it need not be.
  bool memory = false;
  std::string repository;  ///< The outermost git folder that holds the path, if any does.
  GitPart part = GitPart::other;
};

/// Borrows its arguments. Not thread-safe.
class Judge {
 public:
  Judge(const Protection& protection, const View& before, const View& after, GitReader& git)
      : protection_(protection), before_(before), after_(after), git_(git) {}

  /// Call for each file that was written, before removals are judged. One that must wait may have moved with
  /// its folder, so the removal of a protected file of that name then waits too, lest both be lost.
  void note_arrival(const std::string& path, storage::NodeType from, storage::NodeType to);
  /// For the change from `from` to `to` at an absolute path.
  Judgement judge(const std::string& path, storage::NodeType from, storage::NodeType to);
  /// Whether a file at `path` is judged by what it holds.
  bool reads_content(const std::string& path);
  /// For a caller that itself takes away the hooks and config of a folder before it becomes a repository.
  void overlook_old_files() { minds_old_files_ = false; }

  /// The git folders that are or hold `folder`, before or after, outermost first.
  const std::vector<std::string>& git_folders(const std::string& folder);

 private:
  std::string guard_in_git(const std::string& git_folder, const std::string& path, storage::NodeType from,
                           storage::NodeType to);
  std::string guard_git_config(const std::string& path, storage::NodeType from, storage::NodeType to);
  std::string guard_git_pointer(const std::string& path, storage::NodeType from, storage::NodeType to);
  [[nodiscard]] bool wakes_old_files(const std::string& git_folder) const;
  bool is_own_worktree(const std::string& git_folder, const std::string& value);

  const Protection& protection_;
  const View& before_;
  const View& after_;
  GitReader& git_;
  std::map<std::string, std::vector<std::string>> git_folders_;
  std::set<std::string> held_names_;
  bool minds_old_files_ = true;
};

}  // namespace cofferdam::workspace
