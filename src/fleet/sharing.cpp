#include "fleet/sharing.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::fleet {
namespace {

constexpr std::string_view user_blank = "{user}";
constexpr std::string_view sandbox_blank = "{sandbox}";

/// The paths under `files.KEY`, of the agent's sandbox and of its tool servers'.
std::vector<std::string> configured_paths(const config::Config& config, std::string_view key,
                                          const Environment& host) {
  std::vector<std::string> paths = config.document["files"][key].texts();
  for (const auto& [name, server] : config.document["mcp"].members()) {
    for (const std::string& path : server["files"][key].texts()) paths.push_back(path);
  }
  for (std::string& path : paths) path = host.resolve(path, config.folder);
  return paths;
}

/// Resolves the symlinks in as much of `path` as exists, so that two spellings of a folder compare equal.
std::string without_symlinks(const std::string& path) {
  if (auto real = real_path(path)) return *real;
  return path.size() <= 1 ? path : join_path(without_symlinks(parent_path(path)), file_name(path));
}

/// Whether one mount of `reach` holds what `own` names for more than one value of `blank`.
bool holds_several(const std::string& reach, const std::string& own, std::string_view blank) {
  if (!own.contains(blank)) return false;
  const std::string common = parent_path(own.substr(0, own.find(blank)) + "x");
  return is_within(without_symlinks(common), without_symlinks(reach));
}

/// A run hides the file of its own secret, but knows nothing of other users' files beside it.
Status refuse_reachable_secrets(const config::Config& config, const std::vector<std::string>& reached,
                                const Environment& host) {
  constexpr std::string_view from_file = "file:";
  for (const auto& [name, entry] : config.document["secrets"].members()) {
    const std::string& from = entry["from"].text();
    if (!from.starts_with(from_file)) continue;
    const std::string file =
        host.resolve(trim(std::string_view(from).substr(from_file.size())), config.folder);
    for (const std::string& reach : reached) {
      if (!holds_several(reach, file, user_blank) && !holds_several(reach, file, sandbox_blank)) continue;
      return bad_input(
          "every sandbox sees {}, and so the others' files of the secret `{}`; move those out of it",
          printable(reach), name);
    }
  }
  return {};
}

void fill_blanks(Json& value, const std::string& user, const std::string& sandbox) {
  if (value.is_string())
    value = replace_all(replace_all(value.text(), user_blank, user), sandbox_blank, sandbox);
  for (Json& item : value.items()) fill_blanks(item, user, sandbox);
  for (Json::Member& member : value.members()) fill_blanks(member.second, user, sandbox);
}

}  // namespace

bool is_marked_shared(const std::string& folder, const std::vector<std::string>& shared) {
  const std::string real = without_symlinks(folder);
  return std::any_of(shared.begin(), shared.end(),
                     [&](const std::string& marked) { return is_within(real, without_symlinks(marked)); });
}

Status refuse_shared_folders(const config::Config& config, const std::vector<std::string>& shared,
                             const std::string& workspace, const Environment& host) {
  const std::vector<std::string> writable = configured_paths(config, "write", host);
  std::vector<std::string> reached = configured_paths(config, "read", host);
  for (const std::string_view key : {"write", "programs", "cache"}) {
    for (std::string& path : configured_paths(config, key, host)) reached.push_back(std::move(path));
  }
  if (!workspace.empty()) reached.push_back(workspace);
  for (const std::string& folder : writable) {
    if (is_marked_shared(folder, shared)) continue;
    if (!folder.contains(sandbox_blank)) {
      return bad_input(
          "the writable folder {} would be shared between sandboxes; give each its own with `{}` in the "
          "path, "
          "or mark it shared with --shared {}",
          printable(folder), sandbox_blank, printable(shell_quote({folder})));
    }
    for (const std::string& reach : reached) {
      if (!holds_several(reach, folder, sandbox_blank)) continue;
      return bad_input(
          "the writable folders {} would be shared between sandboxes, since each of them sees {}; move them "
          "out of it, or mark them shared with --shared {}",
          printable(folder), printable(reach), printable(shell_quote({folder})));
    }
  }
  return refuse_reachable_secrets(config, reached, host);
}

Result<Launch> launch_of(const config::Config& config, const std::string& user, const std::string& sandbox,
                         const Environment& host) {
  for (const std::string& folder : configured_paths(config, "write", host)) {
    Json filled = folder;
    fill_blanks(filled, user, sandbox);
    if (filled.text() != folder) TRY(make_folders(filled.text()));
  }
  Launch launch{.document = config.document,
                .folder = config.folder,
                .config_path = config.path,
                .referenced = config.referenced,
                .approved = config.approved};
  for (const std::string_view key : {"files", "secrets", "mcp"}) {
    if (Json* section = launch.document.find(key)) fill_blanks(*section, user, sandbox);
  }
  launch.briefing.common_config = config.document;
  // A kept home is for one run at a time.
  if (Json* workspace = launch.document.find("workspace")) workspace->erase("name");
  return launch;
}

}  // namespace cofferdam::fleet
