#include "workspace/git_layout.hpp"

#include <algorithm>

#include "base/path.hpp"
#include "base/text.hpp"
#include "workspace/git_config.hpp"

namespace cofferdam::workspace {
namespace {

/// The path in one of git's one-line files, after `prefix`.
std::optional<std::string> read_git_pointer(const View& view, const std::string& file,
                                            std::string_view prefix) {
  std::optional<std::string> text = view.read(file, 8192);
  if (!text || !text->starts_with(prefix)) return std::nullopt;
  while (text->ends_with('\n') || text->ends_with('\r')) text->pop_back();
  if (text->size() <= prefix.size() || text->contains('\0') || text->contains('\n')) return std::nullopt;
  return view.resolve(join_path(parent_path(file), text->substr(prefix.size())));
}

std::vector<GitSetting> read_git_settings(const View& view, const std::string& file) {
  return parse_git_config(view.read(view.resolve(file), max_git_config).value_or(""))
      .value_or(std::vector<GitSetting>());
}

GitPart git_part_from(const std::vector<std::string_view>& names, std::size_t first) {
  const std::string_view top = names[first];
  const std::string_view last = names.back();
  const std::size_t count = names.size() - first;
  if (top == "hooks") {
    if (count == 1) return GitPart::hook_folder;
    return count == 2 && last.ends_with(".sample") ? GitPart::other : GitPart::hook;
  }
  if (count == 1 && (top == "config" || top == "config.worktree")) return GitPart::config;
  if (count == 1 && top == "commondir") return GitPart::commondir;
  if (count == 1 && top == "index") return GitPart::index;
  if (count == 2 && top == "rebase-merge" && last == "git-rebase-todo") return GitPart::todo;
  if (count == 2 && top == "rebase-merge" && last == "strategy") return GitPart::strategy;
  if (count == 2 && top == "sequencer" && last == "opts") return GitPart::strategy;
  if (top != "objects" || count == 1) return GitPart::other;
  const std::string_view group = names[first + 1];
  if (count == 3 && group == "info" && last.ends_with("alternates")) return GitPart::alternates;
  const bool is_object = group.size() == 2 || (group == "pack" && last.starts_with("pack-"));
  return count <= 3 && is_object ? GitPart::object : GitPart::other;
}

}  // namespace

GitPart git_part(std::string_view path) {
  const std::string folded = lower(path);
  const std::vector<std::string_view> names = split(folded, '/');
  if (names.front() != "modules" && names.front() != "worktrees") return git_part_from(names, 0);
  // A submodule's name may hold slashes, so its folder can start anywhere. Below its refs, "config" is a
  // branch.
  for (std::size_t first = 2; first < names.size() && names[first] != "refs"; ++first) {
    if (const GitPart part = git_part_from(names, first); part != GitPart::other) return part;
  }
  return GitPart::other;
}

bool is_git_folder(const View& view, const std::string& folder) {
  return may_be_git_folder(view, view, folder);
}

bool may_be_git_folder(const View& before, const View& after, const std::string& folder) {
  if (equal_ignoring_case(file_name(folder), ".git")) return true;
  const auto has = [&](const char* name) {
    const std::string path = join_path(folder, name);
    return before.type(path) != NodeType::none || (&after != &before && after.type(path) != NodeType::none);
  };
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

std::optional<std::string> git_folder_of(const View& view, const std::string& checkout) {
  const std::string entry = join_path(checkout, ".git");
  const NodeType type = view.type(entry);
  if (type == NodeType::none) return std::nullopt;
  if (type == NodeType::file) return read_git_pointer(view, entry, "gitdir: ");
  return type == NodeType::link ? view.resolve(entry) : entry;
}

std::string common_git_folder(const View& view, const std::string& git_folder) {
  return read_git_pointer(view, join_path(git_folder, "commondir"), "").value_or(git_folder);
}

std::optional<std::string> linked_git_folder(const std::string& workspace) {
  const View host;
  const std::string entry = join_path(workspace, ".git");
  if (host.type(entry) != NodeType::file) return std::nullopt;
  const std::optional<std::string> folder = git_folder_of(host, workspace);
  if (!folder || is_within(*folder, workspace) || !is_git_folder(host, *folder)) return std::nullopt;

  std::string common = common_git_folder(host, *folder);
  if (common != *folder) {
    const bool is_worktree = parent_path(*folder) == join_path(common, "worktrees") &&
                             read_git_pointer(host, join_path(*folder, "gitdir"), "") == entry;
    return is_worktree && is_git_folder(host, common) ? std::optional(common) : std::nullopt;
  }
  for (const GitSetting& setting : read_git_settings(host, join_path(common, "config"))) {
    if (setting.key() == "core.worktree" &&
        host.resolve(join_path(common, setting.value.value_or(""))) == workspace) {
      return common;
    }
  }
  return std::nullopt;
}

GitReferences git_references(const View& view, const std::string& checkout, const std::string& git_folder,
                             const std::string& home) {
  constexpr std::size_t max_config_files = 256;
  const std::string common = common_git_folder(view, git_folder);
  GitReferences found{{join_path(common, "hooks")},
                      {join_path(common, "config"), join_path(git_folder, "config.worktree"),
                       "/etc/gitconfig", home + "/.gitconfig", home + "/.config/git/config"}};
  std::vector<std::string>& files = found.config_files;
  for (std::size_t at = 0; at < std::min(files.size(), max_config_files); ++at) {
    for (const GitSetting& setting : read_git_settings(view, files[at])) {
      if (!setting.value || setting.value->empty()) continue;
      const std::string value =
          setting.value->starts_with("~/") ? home + setting.value->substr(1) : *setting.value;
      if (setting.key() == "core.hookspath") {
        // Hooks for a push start in the git folder, and all others in the checkout.
        found.hook_folders.push_back(join_path(checkout, value));
        found.hook_folders.push_back(join_path(git_folder, value));
      } else if (setting.name == "path" && (setting.section == "include" || setting.section == "includeif")) {
        std::string included = join_path(parent_path(files[at]), value);
        if (std::count(files.begin(), files.end(), included) == 0) files.push_back(std::move(included));
      }
    }
  }
  return found;
}

}  // namespace cofferdam::workspace
