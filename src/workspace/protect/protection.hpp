// Which paths would run code or steer an agent on the host. Git's own folders are judged in judge.hpp.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "memory/memory.hpp"
#include "storage/patterns.hpp"
#include "workspace/git/reader.hpp"
#include "workspace/survey/survey.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {

struct ProtectionOptions {
  std::vector<std::string> patterns;  ///< `[files] protect`.
  std::vector<std::string> paths;     ///< Absolute: the config and the files that it refers to.
  memory::MemoryOptions memory;
  std::string home;  ///< Where the user's git config is.
};

struct Verdict {
  std::string guard;    ///< Why a change here must be reviewed; empty if it need not be.
  bool memory = false;  ///< An agent reads this as its memory.
  /// The folder that the path has power over, if it has none outside it. Once that is gone, the path may go.
  std::string governs;
};

/// Paths are absolute and normalised.
class Protection {
 public:
  Protection(std::vector<std::string> roots, ProtectionOptions options);

  /// Also protects whatever protected paths lead to in `view`: the targets of symlinks, of `core.hooksPath`
  /// and of git's includes.
  void extend(const Survey& survey, const View& view, GitReader& git);
  /// Also protects these paths, as `named_paths` gave them.
  void protect_exactly(const std::vector<std::string>& paths);

  /// `is_link`: a symlink is, or was, at the path. One on the way to a protected path is protected too.
  [[nodiscard]] Verdict judge(const std::string& path, bool is_link) const;
  /// The paths that are protected by name rather than by pattern.
  [[nodiscard]] std::vector<std::string> named_paths() const;
  /// The root that holds `path`, or null.
  [[nodiscard]] const std::string* root_of(const std::string& path) const;

 private:
  [[nodiscard]] Verdict judge_patterns(const std::string& path, bool is_link) const;
  [[nodiscard]] Verdict judge_from(const std::string& top, const std::string& path, bool is_link) const;
  /// Returns whether anything was new.
  bool protect_route(const View& view, const std::string& path, const Verdict& verdict);
  void protect_repository(const View& view, GitReader& git, const std::string& folder);

  std::vector<std::string> roots_;
  ProtectionOptions options_;
  storage::Patterns built_in_;
  storage::Patterns configured_;
  storage::Patterns memory_;
  std::map<std::string, Verdict> named_;
};

}  // namespace cofferdam::workspace
