#include "workspace/stage/strays.hpp"

#include <dirent.h>

#include <algorithm>

#include "base/text/path.hpp"
#include "workspace/stage/history.hpp"

namespace cofferdam::workspace {

Result<StrayPlace> StrayPlace::watch(storage::Tree tree, StrayRules rules, bool kept) {
  StrayPlace place(std::move(tree), std::move(rules), kept);
  // Each round goes one folder deeper into what the sandbox itself has made.
  for (bool deeper = true; deeper;) {
    const std::vector<std::string> present = TRY(place.unknown_entries());
    place.known_.insert(present.begin(), present.end());
    deeper = !present.empty();
  }
  return place;
}

bool StrayPlace::is_scratch(const std::string& path) const {
  if (is_within(rules_.workspace, path)) return false;
  const std::string folder = parent_path(path);
  const std::string name = file_name(path);
  if (kept_ && folder != parent_path(rules_.workspace)) return true;
  if (folder != tree_.root()) return false;
  // Tools keep their settings and caches under such names, and Go its modules.
  if (folder == rules_.home) return name.starts_with('.') || name == "go";
  // The JVM's folder, and sockets that start with a dot, are in /tmp whatever TMPDIR says.
  return folder != parent_path(rules_.workspace) || name.starts_with('.') || name.starts_with("hsperfdata_");
}

Result<std::vector<std::string>> StrayPlace::unknown_entries() {
  std::vector<std::string> found;
  TRY(tree_.walk("", [&](const std::string& relative, unsigned char /*type*/) -> Result<bool> {
    std::string path = join_path(tree_.root(), relative);
    if (rules_.mounts.contains(path) || is_scratch(path)) return false;
    if (is_within(rules_.workspace, path) || known_.contains(path)) return true;
    found.push_back(std::move(path));
    return false;
  }));
  return found;
}

Result<bool> StrayPlace::holds_a_file(const std::string& path) {
  const std::string relative = relative_path(path, tree_.root());
  const storage::Node node = TRY(tree_.node(relative));
  bool found = node.type == storage::NodeType::file || node.type == storage::NodeType::link;
  if (!node.is_folder()) return found;
  TRY(tree_.walk(relative, [&](const std::string& /*below*/, unsigned char type) -> Result<bool> {
    found = found || type == DT_REG || type == DT_LNK;
    return !found;
  }));
  return found;
}

Result<std::vector<std::string>> StrayPlace::find(const std::vector<std::string>& worktrees) {
  std::vector<std::string> entries = TRY(unknown_entries());
  for (const std::string& worktree : worktrees) {
    const auto holds_it = [&](const std::string& other) {
      return other != tree_.root() && is_within(worktree, other);
    };
    const auto is_elsewhere = [&](const std::string& mount) {
      return is_within(mount, tree_.root()) && holds_it(mount);
    };
    if (worktree != tree_.root() && is_within(worktree, tree_.root()) &&
        std::ranges::none_of(entries, holds_it) && std::ranges::none_of(rules_.mounts, is_elsewhere)) {
      entries.push_back(worktree);
    }
  }
  // One that cannot be examined is named with the cause when it cannot be copied either.
  std::erase_if(entries, [&](const std::string& path) { return !holds_a_file(path).value_or(true); });
  return entries;
}

Result<std::size_t> StrayPlace::copy(const std::string& stray, storage::Tree& keep) {
  std::size_t files = 0;
  std::vector<std::pair<std::string, mode_t>> folders;
  const storage::Tree::Visitor copy_one = [&](const std::string& path,
                                              unsigned char /*type*/) -> Result<bool> {
    const storage::Node node = TRY(tree_.node(path));
    const std::string kept = relative_path(join_path(tree_.root(), path), "/");
    if (node.is_folder()) {
      TRY(keep.prepare(kept + "/."));
      folders.emplace_back(kept, node.mode & 0777);
    } else if (node.type == storage::NodeType::file || node.type == storage::NodeType::link) {
      TRY(storage::copy_leaf(tree_, path, TRY(keep.prepare(kept))));
      ++files;
    }
    return node.is_folder();
  };
  const std::string top = relative_path(stray, tree_.root());
  if (TRY(copy_one(top, DT_UNKNOWN))) TRY(tree_.walk(top, copy_one));
  for (; !folders.empty(); folders.pop_back())
    TRY(keep.set_mode(folders.back().first, folders.back().second));
  return files;
}

Result<std::string> make_stray_folder(const std::string& state, const std::string& run) {
  const std::string all = join_path(state, "outside");
  for (const FolderEntry& entry : list_folder(all).value_or(std::vector<FolderEntry>())) {
    const std::optional<struct stat> status = status_of(join_path(all, entry.name));
    if (status && from_millis(status->st_mtime * 1000) + time_kept_for_undo < now())
      std::ignore = remove_tree(join_path(all, entry.name));
  }
  TRY(make_folders(join_path(all, run)));
  return real_path(join_path(all, run));
}

}  // namespace cofferdam::workspace
