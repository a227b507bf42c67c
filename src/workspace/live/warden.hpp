// Decides which writes of a live run are held, and lets those go whose content turns out to be harmless.
#pragma once

#include "workspace/live/hold.hpp"
#include "workspace/live/undo_keeper.hpp"
#include "workspace/protect/judge.hpp"

namespace cofferdam::workspace {

/// Paths are absolute. Borrows its arguments. Not thread-safe.
class Warden {
 public:
  struct Standing {
    bool held = false;
    bool by_content = false;  ///< It is held until it can be read.
    GitPart part = GitPart::other;
  };

  Warden(const StageHeader& header, std::string stage, const Survey& survey, LiveLog& log, Hold& hold,
         UndoKeeper& keeper, GitReader& git, std::function<void(std::string)> tell);

  /// Of a change that leaves a `to` at `path`.
  Standing judge(const std::string& path, storage::NodeType to);
  /// Whether a tree can be renamed as a whole: nothing in it is protected, where it is or where it goes.
  bool lets_move(const std::vector<std::pair<std::string, storage::NodeType>>& tree, const std::string& from,
                 const std::string& to);
  /// Before a `to` appears on the host at `path`. If that makes a repository, what the run had written and
  /// git would now obey is held after all.
  Status prepare_for(const std::string& path, storage::NodeType to, const std::string& source = {});

  /// The run has changed or removed what is held at `path`. Carries that out if it is harmless, or else shows
  /// it.
  void consider(const std::string& path);
  /// Does so again where a file has been closed, or what it depends on has changed.
  void reconsider();
  [[nodiscard]] bool is_waiting() const { return is_stirred_ && !undecided_.empty(); }
  /// The user may have named new hooks or includes.
  void follow_git_config();

 private:
  [[nodiscard]] Judge judge_with(const View& after);
  Standing judge_by(Judge& judge, const std::string& path, storage::NodeType to);
  Status withdraw(const std::string& path);
  Result<bool> release(const std::string& path);
  Result<bool> release_removal(const std::string& path);
  Status release_harmless_part(const std::string& path, const std::string& copy);

  std::string stage_;
  LiveLog& log_;
  Hold& hold_;
  UndoKeeper& keeper_;
  GitReader& git_;
  std::function<void(std::string)> tell_;
  const View host_;
  Protection protection_;
  std::string git_config_;
  std::int64_t git_config_changed_ = 0;
  std::set<std::string> undecided_;
  bool is_stirred_ = false;
};

}  // namespace cofferdam::workspace
