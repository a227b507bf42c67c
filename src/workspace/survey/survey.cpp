#include "workspace/survey/survey.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <deque>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/protocol/mount_table.hpp"
#include "storage/tree.hpp"

namespace cofferdam::workspace {

void Survey::note(const std::string& path, bool is_link) {
  if (is_link) links.push_back(path);
  if (path.ends_with("/.git") || path.ends_with("/HEAD")) repositories.push_back(parent_path(path));
}

Result<Survey> survey(const std::vector<std::string>& roots, const std::atomic<bool>* cancelled) {
  Survey found;
  for (const std::string& root : roots) {
    storage::Tree tree = TRY(storage::Tree::open(root, storage::Tree::Access::as_permitted));
    TRY(tree.walk("", [&](const std::string& path, unsigned char type) -> Result<bool> {
      if (cancelled != nullptr && *cancelled) return fail("the survey was cancelled");
      found.note(join_path(root, path), type == DT_LNK);
      return !path.ends_with(".git/objects");
    }));
  }
  return found;
}

std::vector<std::string> submounts(const std::string& root, const std::string& mount_table) {
  std::vector<std::string> found;
  for (sandbox::protocol::MountLine& mount : sandbox::protocol::read_mount_table(mount_table)) {
    if (mount.target != root && is_within(mount.target, root)) found.push_back(std::move(mount.target));
  }
  return found;
}

Ownership check_ownership(const std::string& root) {
  Ownership ownership;
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  std::size_t examined = 0;
  for (std::deque<std::string> folders = {""}; !folders.empty(); folders.pop_front()) {
    const Result<Fd> folder = open_file(join_path(root, folders.front()), O_RDONLY | O_DIRECTORY);
    if (!folder) continue;
    for (const FolderEntry& entry : list_folder(folder->get()).value_or(std::vector<FolderEntry>())) {
      ownership.complete = ++examined <= Ownership::max_examined;
      if (!ownership.complete) return ownership;
      struct stat status{};
      if (::fstatat(folder->get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
      if (status.st_uid != user || status.st_gid != group) {
        ownership.foreign.push_back(join_path(folders.front(), entry.name));
      } else if (entry.type == DT_DIR && entry.name != "objects") {
        folders.push_back(join_path(folders.front(), entry.name));
      } else if (entry.type == DT_REG) {
        ownership.files.push_back({join_path(folders.front(), entry.name), storage::Node::from(status)});
      }
    }
  }
  return ownership;
}

}  // namespace cofferdam::workspace
