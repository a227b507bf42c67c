#include "workspace/git/layout.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "storage/patterns.hpp"
#include "workspace/git/config.hpp"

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

constexpr std::array<std::string_view, 7> git_file_keys = {
    "core.excludesfile", "core.attributesfile",  "commit.template",           "mailmap.file",
    "diff.orderfile",    "blame.ignorerevsfile", "gpg.ssh.allowedsignersfile"};

std::string read_git_config(const View& view, const std::string& file) {
  return view.read(view.resolve(file), max_git_config).value_or("");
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
  if (top == "lfs" && count > 1 && names[first + 1] == "objects") return GitPart::object;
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
    return before.type(path) != storage::NodeType::none ||
           (&after != &before && after.type(path) != storage::NodeType::none);
  };
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

std::optional<std::string> git_folder_of(const View& view, const std::string& checkout) {
  const std::string entry = join_path(checkout, ".git");
  const storage::NodeType type = view.type(entry);
  if (type == storage::NodeType::none) return std::nullopt;
  if (type == storage::NodeType::file) return read_git_pointer(view, entry, "gitdir: ");
  return type == storage::NodeType::link ? view.resolve(entry) : entry;
}

std::string common_git_folder(const View& view, const std::string& git_folder) {
  return read_git_pointer(view, join_path(git_folder, "commondir"), "").value_or(git_folder);
}

std::string head_of(const View& view, const std::string& git_folder) {
  return view.read(join_path(git_folder, "HEAD"), 8192).value_or("");
}

std::optional<std::string> worktree_entry(const View& view, const std::string& git_folder) {
  if (file_name(parent_path(git_folder)) != "worktrees") return std::nullopt;
  std::optional<std::string> entry = read_git_pointer(view, join_path(git_folder, "gitdir"), "");
  return entry && file_name(*entry) == ".git" ? entry : std::nullopt;
}

std::vector<std::string> worktree_entries(const std::string& common_folder) {
  constexpr std::size_t most_worktrees = 1000;
  const std::string folder = join_path(common_folder, "worktrees");
  std::vector<std::string> entries;
  for (const FolderEntry& one : list_folder(folder).value_or(std::vector<FolderEntry>())) {
    std::optional<std::string> entry = worktree_entry(View(), join_path(folder, one.name));
    if (entry && entries.size() < most_worktrees) entries.push_back(std::move(*entry));
  }
  return entries;
}

std::string top_of_checkout(const std::string& folder, const Environment& host) {
  const std::optional<struct stat> start = status_of(folder);
  const std::string home = real_path(host.home).value_or(host.home);
  std::vector<std::string> ceilings;
  const std::string listed = host.get("GIT_CEILING_DIRECTORIES").value_or("");
  for (const std::string_view ceiling : split(listed, ':'))
    ceilings.push_back(real_path(std::string(ceiling)).value_or(""));
  for (std::string at = folder; start && !is_within(home, at); at = parent_path(at)) {
    const std::optional<struct stat> status = status_of(at);
    if (!status || status->st_dev != start->st_dev || (at != folder && std::ranges::count(ceilings, at) > 0))
      break;
    const std::optional<struct stat> entry = status_of(join_path(at, ".git"));
    if (!entry || (S_ISDIR(entry->st_mode) && !exists(join_path(at, ".git/HEAD")))) continue;
    return status->st_uid == ::geteuid() && entry->st_uid == ::geteuid() ? at : folder;
  }
  return folder;
}

std::string ignore_pattern(std::string_view path) {
  return replace_all(replace_all(storage::literal_pattern(path).substr(1), " ", "\\ "), "\n", "?") + "\n";
}

bool names_a_git_file(std::string_view key) {
  return std::ranges::count(git_file_keys, key) > 0;
}

std::vector<GitSetting> settings_with_paths(GitReader& git, const View& view, const std::string& file) {
  const std::string text = read_git_config(view, file);
  // Git allows neither an escape nor a line break in a key's name.
  const std::string folded = lower(text);
  const auto is_named = [&](std::string_view key) {
    return key != "mailmap.file" ? folded.contains(key.substr(key.rfind('.') + 1))
                                 : folded.contains("mailmap");
  };
  if (!folded.contains("path") && std::ranges::none_of(git_file_keys, is_named)) return {};
  std::vector<GitSetting> settings = git.settings(text);
  std::erase_if(settings, [](const GitSetting& setting) {
    const bool has_path =
        setting.is_include() || setting.key() == "core.hookspath" || names_a_git_file(setting.key());
    return !has_path || setting.value.value_or("").empty();
  });
  return settings;
}

std::optional<std::string> linked_git_folder(GitReader& git, const std::string& workspace) {
  const View host;
  const std::string entry = join_path(workspace, ".git");
  if (host.type(entry) != storage::NodeType::file) return std::nullopt;
  const std::optional<std::string> folder = git_folder_of(host, workspace);
  if (!folder || is_within(*folder, workspace) || !is_git_folder(host, *folder)) return std::nullopt;

  std::string common = common_git_folder(host, *folder);
  if (common != *folder) {
    const bool is_worktree =
        parent_path(parent_path(*folder)) == common && worktree_entry(host, *folder) == entry;
    return is_worktree && is_git_folder(host, common) ? std::optional(common) : std::nullopt;
  }
  for (const GitSetting& setting : git.settings(read_git_config(host, join_path(common, "config")))) {
    if (setting.key() == "core.worktree" &&
        host.resolve(join_path(common, setting.value.value_or(""))) == workspace) {
      return common;
    }
  }
  return std::nullopt;
}

GitReferences git_references(GitReader& git, const View& view, const std::string& checkout,
                             const std::string& git_folder, const std::string& home) {
  constexpr std::size_t max_config_files = 256;
  const std::string common = common_git_folder(view, git_folder);
  GitReferences found{{join_path(common, "hooks")},
                      {join_path(common, "config"), join_path(git_folder, "config.worktree"),
                       "/etc/gitconfig", home + "/.gitconfig", home + "/.config/git/config"}};
  std::vector<std::string>& files = found.config_files;
  // A run is given copies of these, so no run may turn one into a link to something else.
  std::vector<std::string> copied = {home + "/.config/git/ignore", home + "/.config/git/attributes"};
  for (std::size_t at = 0; at < std::min(files.size(), max_config_files); ++at) {
    for (const GitSetting& setting : settings_with_paths(git, view, files[at])) {
      const std::string value =
          setting.value->starts_with("~/") ? home + setting.value->substr(1) : *setting.value;
      if (setting.key() == "core.hookspath") {
        // Hooks for a push start in the git folder, and all others in the checkout.
        found.hook_folders.push_back(join_path(checkout, value));
        found.hook_folders.push_back(join_path(git_folder, value));
      } else if (setting.is_include()) {
        std::string included = join_path(parent_path(files[at]), value);
        if (std::count(files.begin(), files.end(), included) == 0) files.push_back(std::move(included));
      } else if (value.starts_with('/') && !is_within(files[at], common)) {
        copied.push_back(value);
      }
    }
  }
  files.insert(files.end(), copied.begin(), copied.end());
  return found;
}

}  // namespace cofferdam::workspace
