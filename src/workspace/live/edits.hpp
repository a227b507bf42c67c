// What each write of a live run does: it reaches the host with its undo kept, or it is held. A file that is
// held, or judged by its content, is only ever copied from or to, so no descriptor or second name leads to
// it.
#pragma once

#include "workspace/live/entry.hpp"
#include "workspace/live/warden.hpp"

namespace cofferdam::workspace {

/// Paths are absolute, lie in the workspace and lead through no symlink. Each function fails with the errno
/// of its system call. Borrows its arguments. Not thread-safe.
class Edits {
 public:
  Edits(const StageHeader& header, Warden& warden, Hold& hold, UndoKeeper& keeper)
      : header_(header), warden_(warden), hold_(hold), keeper_(keeper) {}

  /// Empty where the kernel's own answer is right: for what is no regular file, and where nothing is written.
  Result<Fd> open(const std::string& path, int flags, mode_t mode);
  Status make_folder(const std::string& path, mode_t mode);
  /// For a link, a FIFO or a socket, which `make` puts at the entry that it is given.
  Status make_leaf(const std::string& path, storage::NodeType type,
                   const std::function<int(const Entry&)>& make);
  Status remove(const std::string& path, bool is_folder);
  Status rename(const std::string& from, const std::string& to, unsigned flags);
  Status link(const std::string& from, const std::string& to);
  Status set_mode(const std::string& path, mode_t mode);
  Status set_times(const std::string& path, const timespec* times);
  Status truncate(const std::string& path, off_t size);
  Status check_access(const std::string& path, int mode) const;

 private:
  [[nodiscard]] bool is_held(const std::string& path, storage::NodeType to) {
    return hold_.touches(path) || warden_.judge(path, to).held;
  }
  [[nodiscard]] bool is_root(const std::string& path) const {
    return std::ranges::count(header_.roots, path) > 0;
  }
  Status check_new(const std::string& path) const;
  Status alter_leaf(const std::string& path, const std::function<Status(const std::string&)>& alter);
  Status take_away(const std::string& path, bool is_folder, bool is_moving);
  Status put_copy(const std::string& from, const std::string& to);
  Status move_by_parts(const std::string& from, const std::string& to);
  Status exchange(const std::string& one, const std::string& other);

  const StageHeader& header_;
  Warden& warden_;
  Hold& hold_;
  UndoKeeper& keeper_;
};

}  // namespace cofferdam::workspace
