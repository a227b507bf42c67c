#include "workspace/live/entry.hpp"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {

Failure call_fails(int error) {
  errno = error;
  return fail_errno("a write to the workspace failed");
}

Result<Entry> Entry::reach(const std::string& path) {
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  Fd folder(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, parent_path(path).c_str(), &how, sizeof how)));
  if (!folder) return fail_errno("cannot reach {}", printable(path));
  return Entry{std::move(folder), file_name(path)};
}

storage::Node node_at(const std::string& path) {
  const std::optional<struct stat> status = status_of(path);
  return !status || (S_ISLNK(status->st_mode) && is_stand_in(path)) ? storage::Node()
                                                                    : storage::Node::from(*status);
}

Status copy_entry(const std::string& from, const std::string& to) {
  Entry source = TRY(Entry::reach(from));
  const Entry target = TRY(Entry::reach(to));
  storage::Tree folder = TRY(storage::Tree::adopt(std::move(source.folder), parent_path(from)));
  ::unlinkat(target.at(), target.text(), 0);
  return storage::copy_leaf(folder, source.name, {target.at(), target.name});
}

Status remove_entry(const std::string& path, bool is_folder) {
  const Entry entry = TRY(Entry::reach(path));
  return outcome_of(::unlinkat(entry.at(), entry.text(), is_folder ? AT_REMOVEDIR : 0));
}

Result<std::vector<std::pair<std::string, storage::NodeType>>> entries_from(const std::string& path) {
  std::vector<std::pair<std::string, storage::NodeType>> found;
  const storage::Node top = node_at(path);
  if (top.exists()) found.emplace_back(path, top.type);
  if (!top.is_folder()) return found;
  storage::Tree tree = TRY(storage::Tree::open(path));
  TRY(tree.walk("", [&](const std::string& below, unsigned char type) -> Result<bool> {
    std::string inner = join_path(path, below);
    const storage::NodeType kind = type == DT_REG   ? storage::NodeType::file
                                   : type == DT_DIR ? storage::NodeType::folder
                                                    : node_at(inner).type;
    if (kind != storage::NodeType::none) found.emplace_back(std::move(inner), kind);
    return true;
  }));
  return found;
}

std::optional<bool> has_writer(int read_only) {
  // The kernel grants this lease only where there is none.
  if (::fcntl(read_only, F_SETLEASE, F_RDLCK) != 0)
    return errno == EAGAIN ? std::optional(true) : std::nullopt;
  ::fcntl(read_only, F_SETLEASE, F_UNLCK);
  return false;
}

}  // namespace cofferdam::workspace
