// Where git keeps things, worked out from the files alone. The supervisor never runs git.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"
#include "workspace/git/reader.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {

enum class GitPart : std::uint8_t {
  other,
  object,  ///< Named by its content, so adding one changes nothing that exists.
  index,
  hook_folder,
  hook,  ///< Not a sample.
  config,
  commondir,
  alternates,  ///< Makes git read another repository.
  todo,        ///< A rebase's list of steps, which can hold commands.
  strategy,    ///< Can name the merge program of a rebase or a cherry-pick that is under way.
};

/// What a path below a git folder is, the folders of its submodules and worktrees included.
GitPart git_part(std::string_view path);

/// By its name, or by holding what git looks for: git will use such a folder under any name.
bool is_git_folder(const View& view, const std::string& folder);
/// The same when only some changes are applied, so that each file may come from either view.
bool may_be_git_folder(const View& before, const View& after, const std::string& folder);
/// The git folder that `checkout`/.git is or points at.
std::optional<std::string> git_folder_of(const View& view, const std::string& checkout);
/// The folder that holds the config, hooks and objects of a git folder: another one for a linked worktree.
std::string common_git_folder(const View& view, const std::string& git_folder);

/// The text of its HEAD; empty if there is none.
std::string head_of(const View& view, const std::string& git_folder);
/// For the git folder of a linked worktree: the `.git` file of its checkout.
std::optional<std::string> worktree_entry(const View& view, const std::string& git_folder);
/// Those of all the linked worktrees of a repository.
std::vector<std::string> worktree_entries(const std::string& common_folder);

/// The top of the checkout that holds `folder`, found as git finds it: on one file system, below
/// GIT_CEILING_DIRECTORIES, and the user's own. Otherwise, and for one that holds the home, it is `folder`.
std::string top_of_checkout(const std::string& folder, const Environment& host);

/// The line of an ignore list that matches exactly this path from the top of a checkout.
std::string ignore_pattern(std::string_view path);

/// Whether a key of git's config names a file that git only reads, such as `core.excludesfile`.
bool names_a_git_file(std::string_view key);
/// The settings of a config that name files or folders. Most have none, and are not parsed.
std::vector<GitSetting> settings_with_paths(GitReader& git, const View& view, const std::string& file);

/// For a workspace that is a linked worktree or a submodule: the repository outside it that a commit needs.
/// The repository must name the workspace in turn, so a `.git` file that a run wrote cannot get one mounted.
std::optional<std::string> linked_git_folder(GitReader& git, const std::string& workspace);

struct GitReferences {
  std::vector<std::string> hook_folders;
  std::vector<std::string> config_files;  ///< Included ones too, and the files that the user's own name.
};
/// What git would read and run for a repository, by its own config and the user's. `checkout` is the git
/// folder itself for a bare one. The paths are not resolved.
GitReferences git_references(GitReader& git, const View& view, const std::string& checkout,
                             const std::string& git_folder, const std::string& home);

}  // namespace cofferdam::workspace
