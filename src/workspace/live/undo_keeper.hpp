// Keeps what `undo` needs of a live run: what each path held before the run touched it, and what the run left
// there, so that the user's own edits can be told from the run's.
#pragma once

#include <unordered_map>
#include "workspace/git/merger.hpp"
#include "workspace/git/reader.hpp"
#include "workspace/live/log.hpp"

namespace cofferdam::workspace {

/// Borrows its arguments. Not thread-safe.
class UndoKeeper {
 public:
  UndoKeeper(std::string stage, const StageHeader& header, LiveLog& log, GitReader& git);

  /// Fails with ERESTART for a file that somebody else has only just made. An editor or git may be about to
  /// rename it onto a protected path, and would take the run's content along. Every change checks this.
  Status check_at_rest(const std::string& path, const storage::Node& present);

  /// Carries out `step`, which makes, removes or replaces `paths`, once they can be brought back.
  Status change(const std::vector<std::string>& paths, const std::function<Status()>& step);
  /// The same for a step that changes what is at `path` in place, and may make `also`. A file that has names
  /// which the run did not give it is first replaced by a copy: they may be protected, or lie outside.
  Status rewrite(const std::string& path, const std::function<Status()>& step, const std::string& also = {});
  /// Puts a copy of `source` at `path` in one step.
  Status publish(const std::string& source, const std::string& path);
  /// For a step: the run is about to get this descriptor.
  void note_writer(int file);

  /// Notes what the files hold that the run has closed, or with `all` every one.
  void settle(bool all = false);
  /// Does so if one has just been closed.
  void settle_closed();
  /// When `settle` should next be called; nothing while the run has no file open.
  [[nodiscard]] std::optional<Millis> patience() const;
  [[nodiscard]] bool has_writers() const { return !writers_.empty(); }
  /// Readable when it should be called at once.
  [[nodiscard]] int closings() const { return closings_.get(); }

 private:
  struct Writer {
    Fd file;
    std::set<std::string> paths;
    Millis wait{10};
    Deadline next{wait};
    int watch = -1;
  };
  using Writers = std::unordered_map<std::uint64_t, Writer>;

  [[nodiscard]] std::string replaced(std::size_t slot) const {
    return fmt::format("{}/replaced/{}", stage_, slot);
  }
  [[nodiscard]] std::string base(std::size_t slot) const { return fmt::format("{}/bases/{}", stage_, slot); }
  Status keep(const std::string& path, const std::string& at, bool by_copy);
  Status touch(const std::string& path, bool in_place);
  bool is_as_left(const Touched& touched, const storage::Node& present);
  Result<bool> take_edit_along(Touched& touched, const storage::Node& present);
  Status put_copy(const std::string& source, const std::string& path);
  Status carry_out(const std::vector<std::string>& paths, const Status& ready,
                   const std::function<Status()>& step);
  void leave(const std::string& path);
  void note_left(const std::string& path, const storage::Node& node, const std::string& content);
  Writers::iterator close(Writers::iterator writer);

  std::string stage_;
  std::string scratch_;
  std::int64_t started_;
  LiveLog& log_;
  GitReader& git_;
  Merger merger_;
  std::size_t slots_ = 0;
  Writers writers_;                                                 ///< By inode, like the next.
  std::unordered_map<std::uint64_t, std::set<std::string>> names_;  ///< Of the files that have several.
  std::unordered_map<std::string, std::uint64_t> being_written_;
  Fd closings_;
};

}  // namespace cofferdam::workspace
