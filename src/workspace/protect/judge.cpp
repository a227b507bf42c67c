#include "workspace/protect/judge.hpp"

#include <algorithm>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/git/config.hpp"

namespace cofferdam::workspace {
namespace {

bool rebase_runs_commands(const std::optional<std::string>& todo) {
  if (!todo) return true;
  const std::vector<std::string_view> lines = split(*todo, '\n');
  return std::any_of(lines.begin(), lines.end(), [](std::string_view line) {
    return trim(line).starts_with("exec") || trim(line).starts_with('x');
  });
}

}  // namespace

const std::vector<std::string>& Judge::git_folders(const std::string& folder) {
  if (const auto known = git_folders_.find(folder); known != git_folders_.end()) return known->second;
  std::vector<std::string> found;
  if (const std::string* root = protection_.root_of(folder)) {
    if (folder != *root) found = git_folders(parent_path(folder));
    if (may_be_git_folder(before_, after_, folder)) found.push_back(folder);
  }
  return git_folders_[folder] = std::move(found);
}

void Judge::note_arrival(const std::string& path, storage::NodeType from, storage::NodeType to) {
  if (!judge(path, from, to).guard.empty()) held_names_.insert(file_name(path));
}

Judgement Judge::judge(const std::string& path, storage::NodeType from, storage::NodeType to) {
  const Verdict verdict =
      protection_.judge(path, from == storage::NodeType::link || to == storage::NodeType::link);
  // Removing a whole folder takes its settings along: they could act on nothing else.
  const auto goes_with = [&](const std::string& folder) {
    return to == storage::NodeType::none && !folder.empty() &&
           after_.type(folder) == storage::NodeType::none && !held_names_.contains(file_name(path));
  };
  Judgement judgement{.guard = goes_with(verdict.governs) ? "" : verdict.guard, .memory = verdict.memory};

  // The two folders that hold an agent's own worktrees do nothing themselves.
  const std::string worktrees =
      file_name(path) == ".claude" && to == storage::NodeType::folder ? path + "/worktrees" : path;
  if (judgement.guard == "agent settings" && worktrees.ends_with("/.claude/worktrees") &&
      ((from == storage::NodeType::none && after_.type(worktrees) == storage::NodeType::folder) ||
       (from == storage::NodeType::folder && to == storage::NodeType::none)))
    judgement.guard.clear();
  if (judgement.guard.empty() && equal_ignoring_case(file_name(path), ".git") &&
      !goes_with(parent_path(path))) {
    judgement.guard = guard_git_pointer(path, from, to);
  }
  for (const std::string& folder : git_folders(parent_path(path))) {
    if (judgement.repository.empty()) judgement.repository = folder;
    if (judgement.part == GitPart::other) judgement.part = git_part(relative_path(path, folder));
    if (judgement.guard.empty() && !goes_with(folder)) judgement.guard = guard_in_git(folder, path, from, to);
  }
  return judgement;
}

bool Judge::reads_content(const std::string& path) {
  if (equal_ignoring_case(file_name(path), ".git") && after_.type(path) != storage::NodeType::folder)
    return true;
  return std::ranges::any_of(git_folders(parent_path(path)), [&](const std::string& folder) {
    const GitPart part = git_part(relative_path(path, folder));
    return part == GitPart::config || part == GitPart::commondir || part == GitPart::todo ||
           part == GitPart::strategy;
  });
}

std::string Judge::guard_in_git(const std::string& git_folder, const std::string& path,
                                storage::NodeType from, storage::NodeType to) {
  if (from == storage::NodeType::link || to == storage::NodeType::link) return "a link in a git folder";
  if (minds_old_files_ && wakes_old_files(git_folder))
    return "makes a git repository of a folder that has hooks or config";
  switch (git_part(relative_path(path, git_folder))) {
    case GitPart::hook:
      return "git hook";
    case GitPart::config:
      return guard_git_config(path, from, to);
    case GitPart::commondir: {
      // What `git worktree add` writes leads back to the repository that holds it, and nowhere else.
      const std::string worktrees = parent_path(parent_path(path));
      const bool is_usual = (to == storage::NodeType::none ? before_ : after_).read(path, 64) == "../..\n" &&
                            file_name(worktrees) == "worktrees" &&
                            is_git_folder(after_, parent_path(worktrees)) &&
                            protection_.root_of(parent_path(worktrees)) != nullptr;
      const bool is_whole = to == storage::NodeType::none
                                ? after_.type(parent_path(path)) == storage::NodeType::none
                                : from == storage::NodeType::none;
      return is_usual && is_whole ? "" : "points git at another config and hooks";
    }
    case GitPart::alternates:
      return "points git at another repository";
    case GitPart::todo:
      return to != storage::NodeType::none && rebase_runs_commands(after_.read(path, max_git_config))
                 ? "a rebase that runs commands"
                 : "";
    case GitPart::strategy:
      // Git runs "git-merge-NAME", which with a slash is a path in the checkout.
      return to != storage::NodeType::none && after_.read(path, max_git_config).value_or("/").contains('/')
                 ? "a merge strategy that runs a program"
                 : "";
    default:
      return {};
  }
}

/// One run could write the hooks as ordinary files, and the next the HEAD that makes git use them.
bool Judge::wakes_old_files(const std::string& git_folder) const {
  if (is_git_folder(before_, git_folder)) return false;
  const auto had = [&](const char* name) {
    return before_.type(join_path(git_folder, name)) != storage::NodeType::none;
  };
  return had("config") || had("config.worktree") || had("hooks") || had("commondir") || had("modules") ||
         had("worktrees") || had("rebase-merge") || had("sequencer");
}

std::string Judge::guard_git_config(const std::string& path, storage::NodeType from, storage::NodeType to) {
  const auto text = [&](const View& view, storage::NodeType type) {
    return type == storage::NodeType::none || type == storage::NodeType::folder
               ? std::optional<std::string>("")
               : view.read(path, max_git_config);
  };
  const std::optional<std::string> earlier = text(before_, from);
  const std::optional<std::string> later = text(after_, to);
  if (!earlier || !later) return "git config that cannot be read";
  std::vector<std::string> keys = git_.risky_changes(
      *earlier, *later, [&](const std::string& value) { return is_own_worktree(parent_path(path), value); });
  if (keys.empty()) return {};
  keys.resize(std::min<std::size_t>(keys.size(), 5));
  return "git config: " + printable(join(keys, ", "), 200);
}

/// A new `.git` file is what adding a submodule or a worktree makes. It is harmless if it points at a git
/// folder whose hooks and config are themselves judged here.
std::string Judge::guard_git_pointer(const std::string& path, storage::NodeType from, storage::NodeType to) {
  const auto is_pointer = [](storage::NodeType type) {
    return type != storage::NodeType::none && type != storage::NodeType::folder;
  };
  if (!is_pointer(from) && !is_pointer(to)) return {};
  if (from == storage::NodeType::none && to == storage::NodeType::file && file_name(path) == ".git") {
    const std::optional<std::string> target = git_folder_of(after_, parent_path(path));
    if (target && protection_.root_of(*target) != nullptr && is_git_folder(after_, *target)) return {};
  }
  return "points git at another config and hooks";
}

bool Judge::is_own_worktree(const std::string& git_folder, const std::string& value) {
  std::vector<std::string> links;
  const std::string checkout = after_.resolve(join_path(git_folder, value), &links);
  return links.empty() && protection_.root_of(checkout) != nullptr && git_folders(checkout).empty() &&
         protection_.judge(checkout, false).guard.empty() && git_folder_of(after_, checkout) == git_folder;
}

}  // namespace cofferdam::workspace
