#include "run/machine/worktree.hpp"

#include <unistd.h>
#include <algorithm>
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "run/machine/backends.hpp"
#include "run/machine/layout.hpp"
#include "run/machine/system_copy.hpp"
#include "sandbox/sandbox.hpp"
#include "workspace/git/layout.hpp"
#include "workspace/git/reader.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t longest_worktree_name = 100;

/// Takes the git folder, the name and the new folder.
constexpr const char* add_worktree_script = R"(
export GIT_DIR="$1"
add() { exec git -c core.hooksPath=/dev/null -c core.fsmonitor=false worktree add --quiet "$@"; }
git show-ref --verify --quiet "refs/heads/$2" && add "$3" "$2"
git rev-parse --verify --quiet HEAD >/dev/null && add -b "$2" "$3" HEAD
echo "the repository has no commit yet"; exit 1
)";

bool is_worktree_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/";
  const auto is_part = [](std::string_view part) {
    return !part.empty() && part.front() != '.' && part.front() != '-' && !part.ends_with('.') &&
           !part.ends_with(".lock");
  };
  return name.size() <= longest_worktree_name && name.find_first_not_of(allowed) == std::string_view::npos &&
         !name.contains("..") && name != "HEAD" && std::ranges::all_of(split(name, '/'), is_part);
}

/// A run may have written the repository, so git does this in a sandbox: one with no network, which can write
/// only the repository and the new folder.
Status add_worktree(const std::string& git_folder, const std::string& common, const std::string& name,
                    const std::string& folder, const sandbox::Backend& backend, const Environment& host) {
  std::vector<std::string> settings;
  for (const char* path : {"~/.gitconfig", "~/.config/git/config", "~/.config/git/attributes"}) {
    if (exists(host.resolve(path, "/"))) settings.emplace_back(path);
  }
  const Json files = Json::object(
      {{"write", Json::array({common, folder})}, {"read", settings}, {"programs", Json::array({"git-lfs"})}});
  const Request request{.config = TRY(config::read_config(Json::object({{"files", files}}), "/", host)),
                        .command = {"git"}};
  std::vector<std::string> warnings;
  sandbox::Spec spec = TRY(begin_layout(request, host, warnings));
  const SystemCopy system = TRY(SystemCopy::current(host));
  spec.etc = system.etc();
  spec.mounts.push_back({sandbox::MountKind::empty, sandbox::Purpose::home, spec.home});
  TRY(finish_layout(spec, host));

  sandbox::Sandbox sandbox = TRY(sandbox::Sandbox::launch(backend, spec));
  TRY(sandbox.seal());
  Pipe output = TRY(make_pipe());
  sandbox::Process git =
      TRY(sandbox.start({.words = {"sh", "-c", add_worktree_script, "sh", git_folder, name, folder},
                         .stdio = {-1, output.write.get(), output.write.get()}}));
  output.write.reset();
  const std::string said = read_all(output.read.get(), std::size_t{1} << 20).value_or("it printed too much");
  output.read.reset();
  if (git.wait().ok()) return {};
  return refuse("git says: {}", printable(replace_all(trim(said), "\n", " "), 1000));
}

/// What the config hides in the checkout, it hides in the worktree too.
void hide_alike(config::Config& config, const std::string& checkout, const std::string& folder) {
  std::vector<std::string> paths = config.sandbox->hide;
  for (const config::SecretEntry& entry : config.secrets->secrets)
    paths.insert(paths.end(), entry.holders.begin(), entry.holders.end());
  config::SandboxSection section = *config.sandbox;
  for (const std::string& path : paths) {
    const std::string twin =
        is_within(path, checkout) ? join_path(folder, relative_path(path, checkout)) : "";
    if (!twin.empty() && exists(twin)) section.hide.push_back(twin);
  }
  config.sandbox = std::make_shared<const config::SandboxSection>(std::move(section));
}

}  // namespace

Status move_to_worktree(Request& request, const std::string& name, const Environment& host) {
  if (!is_worktree_name(name)) {
    return bad_input(
        "`{}` is no name for a worktree: use up to {} letters, digits, `.`, `_`, `-` and `/`, as for a "
        "branch",
        printable(name, 120), longest_worktree_name);
  }
  const std::string checkout = workspace::top_of_checkout(host.directory, host);
  workspace::GitReader git;
  const std::string own = join_path(checkout, ".git");
  const bool is_main = workspace::View().type(own) == storage::NodeType::folder;
  const std::optional<std::string> common = is_main ? own : workspace::linked_git_folder(git, checkout);
  if (!common) return bad_input("--worktree needs a git checkout, and {} is none", printable(checkout));
  // A submodule's git folder lies within that of another repository.
  const std::string beside = file_name(*common) == ".git" ? parent_path(*common)
                             : common->contains("/.git/") ? checkout
                                                          : *common;
  const std::string folder = fmt::format("{}.worktrees/{}", beside, name);

  const Fd turn = TRY(lock_file(TRY(host.state_folder("")) + "/worktree.lock"));
  const bool is_new = !exists(folder) || list_folder(folder).value_or(std::vector<FolderEntry>(1)).empty();
  if (is_new) {
    Status made = make_folders(folder, 0777);
    if (made && real_path(folder) != folder) made = refuse("a symlink leads to it");
    if (made)
      made = add_worktree(*workspace::git_folder_of(workspace::View(), checkout), *common, name, folder,
                          *make_backend(request.config.sandbox->image.gvisor, host), host);
    if (!made) {
      for (std::string at = folder; rmdir(at.c_str()) == 0 && !at.ends_with(".worktrees");)
        at = parent_path(at);
      return refuse(
          "cannot make the worktree {0}: {1}. One that you make there with `git worktree add` is used as it "
          "is",
          printable(folder), made.error().message);
    }
  }
  if (real_path(folder) != folder || workspace::linked_git_folder(git, folder) != common)
    return refuse("{} is in the way: it is no worktree of this repository", printable(folder));
  notice(fmt::format("working in the {}worktree {}", is_new ? "new " : "", printable(folder)));

  hide_alike(request.config, checkout, folder);
  const std::string start = normalise_path(join_path(folder, relative_path(host.directory, checkout)));
  request.directory = folder;
  request.start = start != folder && is_folder(start) && real_path(start) == start ? start : "";
  return {};
}

}  // namespace cofferdam::run
