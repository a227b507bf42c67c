// One name in a folder of the host's, reached by an absolute path that leads through no symlink.
#pragma once

#include <fcntl.h>
#include "storage/tree.hpp"

namespace cofferdam::workspace {

/// A failure that a system call should end with.
Failure call_fails(int error);
/// For the result of a system call.
inline Status outcome_of(long result) {
  return result < 0 ? call_fails(errno) : Status();
}

struct Entry {
  Fd folder;
  std::string name;

  static Result<Entry> reach(const std::string& path);
  [[nodiscard]] int at() const { return folder.get(); }
  [[nodiscard]] const char* text() const { return name.c_str(); }
};

/// A stand-in counts as nothing.
storage::Node node_at(const std::string& path);
/// `to` is replaced if it is there.
Status copy_entry(const std::string& from, const std::string& to);
Status remove_entry(const std::string& path, bool is_folder);
/// The path and all that lies below it, each folder before its content. Empty if nothing is there.
Result<std::vector<std::pair<std::string, storage::NodeType>>> entries_from(const std::string& path);
/// Whether any process has the file open for writing. Nothing if its file system cannot tell.
std::optional<bool> has_writer(int read_only);

}  // namespace cofferdam::workspace
