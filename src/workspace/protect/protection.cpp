#include "workspace/protect/protection.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/git/layout.hpp"

namespace cofferdam::workspace {
namespace {

struct BuiltInPath {
  std::string_view pattern;
  std::string_view guard;
};

constexpr auto built_in_paths = std::to_array<BuiltInPath>({
    {"cofferdam.toml", "Cofferdam's config"},
    {".envrc", "run by direnv"},
    {"mise.toml", "run by mise"},
    {".mise.toml", "run by mise"},
    {".bashrc", "run by a shell"},
    {".bash_profile", "run by a shell"},
    {".profile", "run by a shell"},
    {".zshrc", "run by a shell"},
    {".zshenv", "run by a shell"},
    {".zprofile", "run by a shell"},
    {".gitconfig", "git config"},
    {".husky", "git hook"},
    {".githooks", "git hook"},
    {".pre-commit-config.yaml", "git hook"},
    {"lefthook.yml", "git hook"},
    {".lefthook.yml", "git hook"},
    {"lefthook-local.yml", "git hook"},
    {"**/.hg/hgrc", "Mercurial config"},
    {".vscode", "editor settings"},
    {"*.code-workspace", "editor settings"},
    {".idea", "editor settings"},
    {".zed", "editor settings"},
    {".devcontainer", "editor settings"},
    {".devcontainer.json", "editor settings"},
    {".exrc", "editor settings"},
    {".nvim.lua", "editor settings"},
    {".nvimrc", "editor settings"},
    {".dir-locals.el", "editor settings"},
    {".mcp.json", "agent settings"},
    {".claude", "agent settings"},
    {".codex", "agent settings"},
    {".agents", "agent settings"},
    {".gemini", "agent settings"},
    {".cursor", "agent settings"},
    {".windsurf", "agent settings"},
    {".opencode", "agent settings"},
    {"opencode.json", "agent settings"},
    {".aider.conf.yml", "agent settings"},
});

constexpr auto built_in_memory = std::to_array<std::string_view>(
    {"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", ".cursorrules",
     ".windsurfrules", ".clinerules", "**/.github/copilot-instructions.md", "**/.github/instructions",
     "**/.claude/rules", "**/.claude/agent-memory", "**/.cursor/rules"});

/// Claude Code keeps its worktrees in a folder of its settings. Each is judged as a workspace is.
constexpr std::string_view agents_worktrees = "/.claude/worktrees";

}  // namespace

Protection::Protection(std::vector<std::string> roots, ProtectionOptions options)
    : roots_(std::move(roots)), options_(std::move(options)) {
  for (const BuiltInPath& path : built_in_paths) built_in_.add(path.pattern);
  for (const std::string& pattern : options_.patterns) configured_.add(pattern);
  if (options_.memory.mode == memory::MemoryMode::off) return;
  for (const std::string_view pattern : built_in_memory) memory_.add(pattern);
  for (const std::string& pattern : options_.memory.files) {
    if (!pattern.starts_with("~/")) memory_.add(pattern);
  }
}

const std::string* Protection::root_of(const std::string& path) const {
  const auto holds = [&](const std::string& root) { return is_within(path, root); };
  const auto found = std::find_if(roots_.begin(), roots_.end(), holds);
  return found == roots_.end() ? nullptr : &*found;
}

Verdict Protection::judge_patterns(const std::string& path, bool is_link) const {
  const std::string* root = root_of(path);
  if (root == nullptr) return {};
  std::string top = *root;
  for (std::size_t at = 0; (at = path.find(agents_worktrees, top.size())) != std::string::npos;) {
    const std::size_t name = at + agents_worktrees.size() + 1;
    const std::size_t end = std::min(path.find('/', name), path.size());
    if (name >= path.size() || path[name - 1] != '/' || (is_link && end == path.size())) break;
    if (!judge_from(top, path.substr(0, at), false).guard.empty() ||
        configured_.follow(relative_path(path, top)).matched)
      break;
    top = path.substr(0, end);
  }
  return judge_from(top, path, is_link);
}

Verdict Protection::judge_from(const std::string& top, const std::string& path, bool is_link) const {
  const std::string relative = relative_path(path, top);
  const auto hit = [&](const storage::Patterns::Cursor& cursor) {
    return cursor.matched || (is_link && cursor.leads_on());
  };
  const auto governed = [&](const storage::Patterns& patterns, const storage::Patterns::Cursor& cursor) {
    const std::string origin = cursor.matched ? patterns.origin(cursor, relative) : "";
    return origin.empty() ? origin : join_path(top, origin);
  };

  const storage::Patterns::Cursor memory = memory_.follow(relative);
  Verdict verdict{.memory = hit(memory)};
  if (hit(configured_.follow(relative))) {
    verdict.guard = "listed in `protect`";
  } else if (const storage::Patterns::Cursor built_in = built_in_.follow(relative); hit(built_in)) {
    verdict.guard =
        built_in.matched ? built_in_paths.at(built_in.pattern).guard : "leads to a protected path";
    verdict.governs = governed(built_in_, built_in);
  } else if (verdict.memory && (options_.memory.mode == memory::MemoryMode::review || is_link)) {
    verdict.guard = "agent memory";
    verdict.governs = governed(memory_, memory);
  }
  return verdict;
}

Verdict Protection::judge(const std::string& path, bool is_link) const {
  Verdict verdict = judge_patterns(path, is_link);
  for (std::string at = path; at.size() > 1; at = parent_path(at)) {
    const auto named = named_.find(at);
    if (named == named_.end()) continue;
    verdict.memory = verdict.memory || named->second.memory;
    if (named->second.guard.empty()) continue;
    if (verdict.guard.empty()) verdict = {named->second.guard, verdict.memory, named->second.governs};
    if (verdict.governs != named->second.governs) verdict.governs.clear();
  }
  if (is_link && verdict.guard.empty()) {
    const auto below = named_.lower_bound(path + "/");
    if (below != named_.end() && is_within(below->first, path)) verdict.guard = "leads to a protected path";
  }
  return verdict;
}

std::vector<std::string> Protection::named_paths() const {
  std::vector<std::string> paths;
  for (const auto& [path, verdict] : named_) {
    if (!verdict.guard.empty()) paths.push_back(path);
  }
  return paths;
}

void Protection::protect_exactly(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) named_[path] = {.guard = "a protected path leads here"};
}

bool Protection::protect_route(const View& view, const std::string& path, const Verdict& verdict) {
  std::vector<std::string> route;
  std::string end = view.resolve(path, &route);
  route.push_back(std::move(end));
  bool grew = false;
  for (const std::string& stop : route) {
    if (root_of(stop) == nullptr) continue;
    const auto [entry, is_new] = named_.try_emplace(stop, verdict);
    Verdict& known = entry->second;
    grew = grew || is_new || (verdict.memory && !known.memory) ||
           (known.guard.empty() && !verdict.guard.empty());
    known.memory = known.memory || verdict.memory;
    if (known.guard.empty()) known.guard = verdict.guard;
    if (known.governs != verdict.governs) known.governs.clear();
  }
  return grew;
}

void Protection::protect_repository(const View& view, GitReader& git, const std::string& folder) {
  std::optional<std::string> git_folder = git_folder_of(view, folder);
  if (!git_folder && is_git_folder(view, folder)) git_folder = folder;
  if (!git_folder) return;
  const std::string common = common_git_folder(view, *git_folder);
  // In their usual places these files are judged by their content, so only a detour is added here.
  const auto protect_detour = [&](const std::string& path, std::string guard) {
    const bool is_usual = path == common + "/hooks" || parent_path(path) == common + "/hooks" ||
                          path == common + "/config" || path == *git_folder + "/config.worktree";
    if (is_usual && view.resolve(path) == path && is_git_folder(view, common)) return;
    protect_route(view, path, {.guard = std::move(guard), .governs = folder});
  };
  const GitReferences references = git_references(git, view, folder, *git_folder, options_.home);
  for (const std::string& file : references.config_files) protect_detour(file, "included in git config");
  for (const std::string& hooks : references.hook_folders) {
    protect_detour(hooks, "git hook");
    for (const FolderEntry& hook : list_folder(hooks).value_or(std::vector<FolderEntry>())) {
      protect_detour(join_path(hooks, hook.name), "git hook");
    }
  }
}

void Protection::extend(const Survey& survey, const View& view, GitReader& git) {
  for (const std::string& path : options_.paths) protect_route(view, path, {.guard = "used by Cofferdam"});

  std::set<std::string> repositories(survey.repositories.begin(), survey.repositories.end());
  for (std::string above = roots_.front(); above.size() > 1; above = parent_path(above)) {
    repositories.insert(above);
  }
  for (const std::string& folder : repositories) protect_repository(view, git, folder);

  // A link's target may be a folder that holds further links.
  for (bool grew = true; grew;) {
    grew = false;
    for (const std::string& link : survey.links) {
      Verdict verdict = judge_patterns(link, true);
      if (verdict.guard.empty()) verdict = judge(link, false);
      if ((verdict.guard.empty() && !verdict.memory) || view.type(link) != storage::NodeType::link) continue;
      if (verdict.guard == "agent memory" && options_.memory.mode != memory::MemoryMode::review)
        verdict.guard.clear();
      grew = protect_route(view, link, verdict) || grew;
    }
  }
}

}  // namespace cofferdam::workspace
