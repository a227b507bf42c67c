#include "run/machine/git_settings.hpp"

#include <algorithm>
#include <map>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "config/sections/secrets_section.hpp"
#include "run/machine/git_signer.hpp"
#include "sandbox/plan/host_paths.hpp"
#include "sandbox/plan/identity.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "secrets/detect/detect.hpp"
#include "storage/patterns.hpp"
#include "workspace/git/layout.hpp"

namespace cofferdam::run {
namespace {

using workspace::GitSetting;

constexpr std::string_view git_files_inside = "/run/cofferdam/git";
constexpr std::string_view git_ignores_inside = "/run/cofferdam/git/ignore";
constexpr const char* system_git_config = "/etc/gitconfig";
constexpr std::size_t most_git_files = 256;

// Listed by what is known to hold no credential, because other tools keep their tokens in git's config too.
constexpr std::string_view carried_git_sections =
    " absorb add advice alias am apply author blame branch checkout clean clone color column commit "
    "committer "
    "core delta diff difftool fastimport feature fetch filter format fsck gc grep help hook i18n index init "
    "interactive lfs log mailinfo mailmap maintenance merge mergetool notes pack pager pretty protocol pull "
    "push "
    "rebase receive remote repack rerere revert safe sequence showbranch sparse stash status submodule tag "
    "trailer transfer url user versionsort worktree ";
/// These reach for keys, helpers, daemons or other repositories, none of which is inside.
constexpr std::string_view uncarried_git_keys =
    " core.askpass core.fsmonitor core.gitproxy core.splitindex core.sshcommand maintenance.repo "
    "remote.proxy "
    "user.signingkey ";
constexpr std::string_view git_identity_keys =
    " user.name user.email author.name author.email committer.name committer.email ";
/// These change no result, so they go where their program is not inside.
constexpr std::string_view git_comfort_keys =
    " core.editor core.pager interactive.difffilter sequence.editor ";

/// Git shows what an SSH signer prints, and not what GnuPG does. With no words, this is asked for the key;
/// with words, a repository has named one, and one that was made inside still signs. When a signer fails,
/// older releases of git make the tag unsigned, so a tag is stopped by giving no signature.
constexpr const char* git_signer = R"sh(#!/bin/sh
why="git is set to sign this, and Cofferdam keeps your signing key outside the sandbox. Sign it outside, or"
why="$why pass --no-gpg-sign (for a tag, --no-sign) if it may go unsigned. [agent.signing] has it signed for you."
key= last=
for word; do
  if [ "$last" = -f ]; then key=$word; fi
  last=$word
done
if [ $# != 0 ] && { [ "$2" != sign ] || [ -e "$key" ]; }; then exec ssh-keygen "$@"; fi
if [ $# != 0 ] && [ "$(head -c 7 "$last")" = "object " ]; then
  echo "$why" >>/proc/$PPID/fd/2
  exit 0
fi
echo "$why" >&2
exit 1
)sh";

/// With [agent.signing]. Git takes a signature of any kind from an SSH signer. A private key that was made
/// inside still signs for itself.
constexpr const char* outside_git_signer = R"sh(#!/bin/sh
key= last=
for word; do
  if [ "$last" = -f ]; then key=$word; fi
  last=$word
done
if [ "$2" != sign ] || grep -qs 'PRIVATE KEY' "${{key%.pub}}"; then exec ssh-keygen "$@"; fi
why=$({} git-sign <"$last" 2>&1 >"$last.sig") && exit
rm -f "$last.sig"
if [ "$(head -c 7 "$last")" = "object " ]; then
  echo "$why" >>/proc/$PPID/fd/2
  exit 0
fi
echo "$why" >&2
exit 1
)sh";

std::string spell_git_setting(const GitSetting& setting) {
  return setting.header() + setting.assignment();
}

/// A search of the repository's config that parses nothing.
bool may_sign(const std::string& workspace) {
  const workspace::View host;
  const std::optional<std::string> folder = workspace::git_folder_of(host, workspace);
  if (!folder) return false;
  const std::string config = join_path(workspace::common_git_folder(host, *folder), "config");
  return lower(host.read(config, workspace::max_git_config).value_or("")).contains("gpgsign");
}

class GitSettings {
 public:
  GitSettings(sandbox::Spec& spec, const Context& context, std::vector<std::string>& warnings)
      : spec_(spec),
        context_(context),
        host_(context.host()),
        warnings_(warnings),
        with_identity_(context.config().secrets->git_identity) {
    for (const sandbox::Mount& mount : spec.mounts) {
      const bool is_writable = mount.kind == sandbox::MountKind::writable ||
                               mount.kind == sandbox::MountKind::staged ||
                               mount.kind == sandbox::MountKind::mediated;
      if (is_writable && mount.source == mount.target) writable_.push_back(mount.source);
    }
  }

  Status add() {
    const Request& request = context_.request();
    const bool is_users_own = !request.directory.empty() && request.owner.empty();
    std::string system;
    if (host_.get("GIT_CONFIG_NOSYSTEM").value_or("0") == "0")
      system = carried_text(host_.get("GIT_CONFIG_SYSTEM").value_or(system_git_config));
    only_identity_ = !is_users_own;
    signs_ = is_users_own && (signs_ || may_sign(request.directory));
    if (is_users_own || with_identity_ || context_.config().secrets->signing) add_users_config();
    if (is_users_own) TRY(add_what_repository_names(request.directory));
    if (uses_lfs_ && is_users_own) add_lfs_program();

    // Git's index holds each file's owner. Seeing another, git would read every file again.
    if (const sandbox::Identity identity = sandbox::Identity::current(); identity.user != identity.host_user)
      system += "[core]\n\tcheckStat = minimal\n";
    if (system = strict_filters() + system; !system.empty())
      spec_.files.push_back({system_git_config, system});
    return {};
  }

 private:
  [[nodiscard]] bool is_writable(const std::string& path) const {
    return std::ranges::any_of(writable_, [&](const std::string& folder) { return is_within(path, folder); });
  }

  [[nodiscard]] bool is_shown(const std::string& path) const {
    const sandbox::Mount* holder = sandbox::mount_showing(spec_.mounts, path);
    return holder != nullptr && holder->source == holder->target;
  }

  [[nodiscard]] std::string expand(const std::string& path) const {
    return path.starts_with("~/") ? host_.home + path.substr(1) : path;
  }

  /// A file of the host's. One that the run can write is neither parsed nor copied, since git reads it
  /// inside.
  struct Source {
    std::string real;
    std::optional<std::string> text;
  };

  std::optional<Source> open(const std::string& path) {
    if (!exists(path)) return std::nullopt;
    std::vector<std::string> links;
    Source source{workspace::View().resolve(path, &links)};
    if (is_writable(source.real)) return source;
    const auto hides_it = [&](const sandbox::Mount& mount) {
      return mount.kind == sandbox::MountKind::hidden && is_within(source.real, mount.target);
    };
    if (workspace::View().type(source.real) != storage::NodeType::file ||
        std::ranges::any_of(spec_.mounts, hides_it))
      return std::nullopt;
    if (std::ranges::any_of(links, [&](const std::string& link) { return is_writable(link); })) {
      return leave_out(path, "it leads through a symlink that a run could have left");
    }
    if (++opened_ > most_git_files) return leave_out(path, "git's config names too many files");
    Result<std::string> text = read_file(source.real, workspace::max_git_config);
    if (!text) return leave_out(path, text.error().message);
    source.text = std::move(*text);
    return source;
  }

  std::nullopt_t leave_out(const std::string& path, const std::string& why) {
    warnings_.push_back(fmt::format("git inside goes without {}: {}", printable(path), why));
    return std::nullopt;
  }

  std::string place(std::string_view folder, std::string text) {
    std::string path = fmt::format("{}-{}", folder, ++placed_);
    spec_.files.push_back({path, std::move(text)});
    return path;
  }

  std::string carried_text(const std::string& path) {
    const std::optional<Source> source = open(path);
    if (!source || std::ranges::count(including_, source->real) > 0) return {};
    if (!source->text)
      return spell_git_setting({.section = "include", .name = "path", .value = source->real});
    std::optional<std::vector<GitSetting>> settings = workspace::parse_git_config(*source->text);
    if (!settings) {
      leave_out(path, "git would refuse it");
      return {};
    }
    including_.push_back(source->real);
    std::string text;
    std::string header;
    for (GitSetting& setting : *settings) {
      if (!(setting.is_include() ? carry_include(setting, path) : carry(setting))) continue;
      if (header != setting.header()) text += header = setting.header();
      text += setting.assignment();
    }
    including_.pop_back();
    return text;
  }

  bool carry_include(GitSetting& setting, const std::string& from) {
    if (!setting.value) return false;
    std::string text = carried_text(join_path(parent_path(from), expand(*setting.value)));
    if (text.empty()) return false;
    setting.value = place(join_path(git_files_inside, "config"), std::move(text));
    const std::string condition = setting.subsection.value_or("");
    if (condition.starts_with("gitdir:") || condition.starts_with("gitdir/i:")) {
      const std::size_t start = condition.find(':') + 1;
      setting.subsection = condition.substr(0, start) + real_pattern(condition.substr(start), from);
    }
    return secrets::detect(setting.header()).empty();
  }

  /// Git matches a pattern by the way that the user came, too. Inside, that way's symlinks are absent.
  [[nodiscard]] std::string real_pattern(std::string pattern, const std::string& from) const {
    if (pattern.starts_with("./")) pattern = parent_path(real_path(from).value_or(from)) + pattern.substr(1);
    if (pattern.starts_with("~/")) pattern = real_path(host_.home).value_or(host_.home) + pattern.substr(1);
    const std::size_t plain = pattern.rfind('/', pattern.find_first_of("*?["));
    if (!pattern.starts_with('/') || plain == 0) return pattern;
    const std::string folder = pattern.substr(0, plain);
    if (!is_within(host_.get("PWD").value_or("/"), folder)) return pattern;
    return real_path(folder).value_or(folder) + pattern.substr(plain);
  }

  /// Whether the setting goes in. It may be changed to name what stands in for a file.
  bool carry(GitSetting& setting) {
    const std::string kind = setting.section + "." + setting.name;
    const std::string value = setting.value.value_or("");
    if (lists_word(git_identity_keys, kind)) return with_identity_;
    if (only_identity_) return false;
    signs_ = signs_ || setting.section == "gpg" || setting.name == "gpgsign" || kind == "user.signingkey";
    if (!lists_word(carried_git_sections, setting.section) && !workspace::names_a_git_file(setting.key()))
      return false;
    if (lists_word(uncarried_git_keys, kind)) return false;
    // A rewrite to SSH would take git off the routes, and one with a user's name may hold a token.
    const std::string base = setting.subsection.value_or("");
    if (setting.section == "url" &&
        (base.contains('@') || !(base.starts_with("http") || base.starts_with('/'))))
      return false;
    if (!secrets::detect(spell_git_setting(setting), ".gitconfig").empty()) return false;
    if (lists_word(git_comfort_keys, kind) || setting.section == "pager") return is_program_inside(value);
    if (setting.section == "filter" && setting.subsection) filters_[base] += setting.name + " ";
    uses_lfs_ = uses_lfs_ || setting.key().starts_with("filter.lfs.");

    if (!expand(value).starts_with('/')) return true;
    if (kind == "core.hookspath" || kind == "init.templatedir") share_folder(expand(value));
    if (workspace::names_a_git_file(setting.key()))
      setting.value = copy_of(expand(value), kind == "core.excludesfile");
    return true;
  }

  [[nodiscard]] bool is_program_inside(const std::string& command) const {
    const std::optional<std::string> found = host_.find_program(command.substr(0, command.find(' ')));
    return !found || is_shown(real_path(*found).value_or(*found));
  }

  /// Where git finds the file inside.
  std::string copy_of(const std::string& path, bool is_ignore_list) {
    const std::optional<Source> source = open(path);
    if (source && !source->text) return source->real;
    if (is_ignore_list) return place(git_ignores_inside, source ? *source->text : "");
    return source ? place(join_path(git_files_inside, "file"), *source->text) : path;
  }

  void share(const std::string& path) {
    const Result<std::string> real = real_path(path);
    if (!real || (*real == path && is_shown(path)) || is_writable(path)) return;
    const std::size_t mounts = spec_.mounts.size();
    const Status shared =
        sandbox::HostPaths(spec_, host_, writable_, {}).share(path, sandbox::MountKind::read_only);
    if (!shared) leave_out(path, shared.error().message);
    // Only the links on the way were missing.
    if (shared && (is_writable(*real) || is_within(*real, "/usr"))) spec_.mounts.resize(mounts);
  }

  /// Git passes over a hook that is a dangling link without a word.
  void share_folder(const std::string& folder) {
    if (!is_folder(folder) || is_writable(real_path(folder).value_or(folder))) return;
    share(folder);
    for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
      const std::string path = join_path(folder, entry.name);
      if (workspace::View().type(path) == storage::NodeType::link) share(path);
    }
  }

  void add_lfs_program() {
    const std::optional<std::string> found = host_.find_program("git-lfs");
    if (!found || is_shown(real_path(*found).value_or(*found))) return;
    const std::size_t mounts = spec_.mounts.size();
    share(*found);
    if (spec_.mounts.size() > mounts) spec_.mounts.back().purpose = sandbox::Purpose::program;
  }

  /// Where a filter that is not required fails, git commits the file unfiltered. Its program may be missing
  /// inside, so every one is required. A filter with one direction only then needs the other.
  [[nodiscard]] std::string strict_filters() const {
    std::string text;
    for (const auto& [name, keys] : filters_) {
      if (!keys.contains("clean") && !keys.contains("process")) continue;
      text +=
          spell_git_setting({.section = "filter", .subsection = name, .name = "required", .value = "true"});
      if (!keys.contains("smudge") && !keys.contains("process")) text += "\tsmudge = cat\n";
    }
    return text;
  }

  void add_users_config() {
    const std::string configs = host_.get("XDG_CONFIG_HOME").value_or("");
    const std::string folder = join_path(configs.empty() ? join_path(host_.home, ".config") : configs, "git");
    std::string text;
    for (const auto& [name, key] :
         {std::pair("ignore", "excludesfile"), std::pair("attributes", "attributesfile")}) {
      GitSetting usual{.section = "core", .name = key, .value = join_path(folder, name)};
      if (exists(*usual.value) && carry(usual)) text += spell_git_setting(usual);
    }
    if (const std::optional<std::string> only = host_.get("GIT_CONFIG_GLOBAL")) {
      text += carried_text(*only);
    } else {
      text += carried_text(join_path(folder, "config"));
      text += carried_text(join_path(host_.home, ".gitconfig"));
    }
    const std::string signer = join_path(git_files_inside, "sign");
    if (context_.config().secrets->signing) {
      spec_.files.push_back({signer, fmt::format(outside_git_signer, signer_client_inside), 0755});
      text += fmt::format(
          "[gpg]\n\tformat = ssh\n[gpg \"ssh\"]\n\tprogram = {0}\n[user]\n\tsigningKey = "
          "{0}-key\n[commit]\n\tgpgSign = true\n",
          signer);
    } else if (signs_) {
      spec_.files.push_back({signer, git_signer, 0755});
      text += fmt::format(
          "[gpg]\n\tformat = ssh\n[gpg \"ssh\"]\n\tprogram = {0}\n\tdefaultKeyCommand = {0}\n", signer);
    }
    for (const char* name :
         {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"}) {
      if (const auto value = host_.get(name); value && with_identity_)
        spec_.variables.try_emplace(name, *value);
    }
    if (text.empty()) return;
    const std::string usual = join_path(spec_.home, ".gitconfig");
    const bool is_taken =
        std::ranges::count(context_.config().secrets->files, usual, &config::AgentFile::path) > 0;
    spec_.files.push_back({is_taken ? join_path(spec_.home, ".config/git/config") : usual, text, 0644, true});
  }

  /// A repository's own config is not trusted to have files brought in, but for the settings of a config.
  Status add_what_repository_names(const std::string& workspace) {
    const workspace::View host;
    const std::optional<std::string> git_folder = workspace::git_folder_of(host, workspace);
    if (!git_folder || !is_writable(*git_folder)) return {};
    const std::string common = workspace::common_git_folder(host, *git_folder);
    workspace::GitReader git;
    for (const GitSetting& setting : workspace::settings_with_paths(git, host, join_path(common, "config"))) {
      const std::string path =
          normalise_path(join_path(setting.is_include() ? common : workspace, expand(*setting.value)));
      if (is_shown(path) || is_within(path, "/dev") || !exists(path)) continue;
      const bool is_made = std::ranges::count(spec_.files, path, &sandbox::File::path) > 0;
      const bool is_in_home =
          is_within(path, spec_.home) && sandbox::mount_showing(spec_.mounts, path)->target == spec_.home;
      if (!setting.is_include() || !is_in_home) {
        leave_out(path, fmt::format("the repository's `{}` names it; add it to `read` in [files]",
                                    printable(setting.key())));
      } else if (std::string text = is_made ? "" : carried_text(path); !text.empty()) {
        spec_.files.push_back({path, std::move(text), 0644, true});
      }
    }
    return git.status();
  }

  sandbox::Spec& spec_;
  const Context& context_;
  const Environment& host_;
  std::vector<std::string>& warnings_;
  bool with_identity_;
  bool only_identity_ = false;
  bool signs_ = false;
  bool uses_lfs_ = false;
  std::vector<std::string> writable_;
  std::vector<std::string> including_;
  std::map<std::string, std::string> filters_;  ///< The keys that each has.
  std::size_t opened_ = 0;
  std::size_t placed_ = 0;
};

}  // namespace

Status add_git_settings(sandbox::Spec& spec, const Context& context, std::vector<std::string>& warnings) {
  return GitSettings(spec, context, warnings).add();
}

void ignore_hidden_paths(sandbox::Spec& spec, const std::vector<std::string>& hidden) {
  std::string patterns = "\n";
  for (const std::string& path : hidden) patterns += workspace::ignore_pattern(path);
  if (std::ranges::count(spec.files, system_git_config, &sandbox::File::path) == 0)
    spec.files.push_back({system_git_config, ""});
  // This list is for where the user has none.
  spec.files.push_back({std::string(git_ignores_inside), ""});
  for (sandbox::File& file : spec.files) {
    if (file.path.starts_with(git_ignores_inside)) file.content += patterns;
    if (file.path != system_git_config) continue;
    file.content.insert(
        0, fmt::format("[core]\n\texcludesFile = {}\n[sparse]\n\texpectFilesOutsideOfPatterns = true\n",
                       git_ignores_inside));
  }
}

std::vector<std::string> ignore_lists(const sandbox::Spec& spec) {
  std::set<std::string> paths;
  for (const sandbox::File& file : spec.files) {
    if (file.path.starts_with(git_ignores_inside)) paths.insert(file.path);
  }
  return {paths.begin(), paths.end()};
}

}  // namespace cofferdam::run
