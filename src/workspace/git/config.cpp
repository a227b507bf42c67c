#include "workspace/git/config.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/text/text.hpp"

namespace cofferdam::workspace {
namespace {

/// Follows the grammar of git-config(1) character by character, since a setting that git sees and we do not
/// would get past review.
class GitConfigReader {
 public:
  explicit GitConfigReader(std::string_view text)
      : text_(text), at_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0) {}

  std::optional<std::vector<GitSetting>> read() {
    if (text_.contains('\0')) return std::nullopt;
    std::vector<GitSetting> settings;
    GitSetting current;
    while (at_ < text_.size()) {
      const char character = next();
      if (is_space(character)) continue;
      if (character == '#' || character == ';') {
        skip_line();
      } else if (character == '[') {
        if (!read_header(current)) return std::nullopt;
      } else {
        current.begin = --at_;
        if (std::isalpha(static_cast<unsigned char>(character)) == 0 || !read_setting(current))
          return std::nullopt;
        current.end = at_;
        settings.push_back(current);
      }
    }
    return settings;
  }

 private:
  static bool is_space(char character) { return std::string_view(" \t\n\r").contains(character); }
  static bool is_key(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '-';
  }

  /// CRLF is one newline, and the end of the text reads as newlines.
  char next() {
    if (at_ >= text_.size()) return '\n';
    if (text_.substr(at_, 2) == "\r\n") ++at_;
    return text_[at_++];
  }

  void skip_line() {
    while (next() != '\n') {
    }
  }

  bool read_header(GitSetting& setting) {
    std::string name;
    char character = next();
    for (; is_key(character) || character == '.'; character = next()) name += character;
    name = lower(name);
    const std::size_t dot = name.find('.');
    setting.section = name.substr(0, dot);
    setting.subsection = dot == std::string::npos ? std::nullopt : std::optional(name.substr(dot + 1));
    if (character == ']') return !name.empty();
    if (!is_space(character)) return false;
    while (is_space(character) && character != '\n') character = next();
    if (character != '"') return false;
    std::string quoted = setting.subsection ? *setting.subsection + "." : "";
    for (character = next(); character != '"'; character = next()) {
      if (character == '\\') character = next();
      if (character == '\n') return false;
      quoted += character;
    }
    setting.subsection = std::move(quoted);
    return next() == ']';
  }

  bool read_setting(GitSetting& setting) {
    std::string name;
    char character = next();
    for (; is_key(character); character = next()) name += character;
    setting.name = lower(name);
    setting.value.reset();
    while (character == ' ' || character == '\t') character = next();
    if (character == '\n') return true;
    if (character == '=') setting.value = read_value();
    return setting.value.has_value();
  }

  std::optional<std::string> read_value() {
    std::string value;
    std::string spaces;
    bool quoted = false;
    for (char character = next(); character != '\n'; character = next()) {
      if (!quoted && is_space(character)) {
        if (!value.empty()) spaces += character;
        continue;
      }
      if (!quoted && (character == '#' || character == ';')) {
        skip_line();
        break;
      }
      value += std::exchange(spaces, {});
      if (character == '"') {
        quoted = !quoted;
      } else if (character != '\\') {
        value += character;
      } else if (const char escaped = next(); escaped != '\n') {
        const std::size_t known = std::string_view("tbn\\\"").find(escaped);
        if (known == std::string_view::npos) return std::nullopt;
        value += std::string_view("\t\b\n\\\"")[known];
      }
    }
    return quoted ? std::nullopt : std::optional(value);
  }

  std::string_view text_;
  std::size_t at_;
};

// Listed by what is known to be harmless, because git keeps gaining keys that run programs. "*" stands for a
// subsection.
constexpr std::string_view harmless_git_keys =
    " core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.symlinks"
    " core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.abbrev "
    "core.sparsecheckout"
    " core.sparsecheckoutcone index.sparse extensions.objectformat extensions.refstorage"
    " extensions.worktreeconfig extensions.relativeworktrees user.name user.email author.name author.email"
    " committer.name committer.email init.defaultbranch pull.rebase pull.ff merge.ff merge.conflictstyle"
    " push.default push.autosetupremote push.followtags fetch.prune rebase.autostash rebase.autosquash"
    " rerere.enabled color.ui gc.auto branch.autosetupmerge branch.autosetuprebase branch.*.merge"
    " branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base remote.*.fetch"
    " remote.*.push remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter"
    " remote.*.gh-resolved submodule.active submodule.*.active submodule.*.branch "
    "lfs.repositoryformatversion ";
constexpr std::string_view git_address_keys =
    " remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote branch.*.pushremote submodule.*.url ";

/// "NAME::ADDRESS" and an unknown scheme both start a helper program, and a leading "-" can become an option.
bool is_plain_git_address(std::string_view address) {
  const auto is_control = [](char character) { return static_cast<unsigned char>(character) < ' '; };
  if (std::any_of(address.begin(), address.end(), is_control)) return false;
  if (address.starts_with('-') || address.contains("://-") || address.contains("@-")) return false;
  const std::size_t colon = address.find(':');
  if (colon == std::string_view::npos) return true;
  if (address.substr(colon).starts_with("::")) return false;
  constexpr std::array<std::string_view, 5> schemes = {"https", "http", "ssh", "git", "file"};
  return !address.substr(colon).starts_with("://") ||
         std::count(schemes.begin(), schemes.end(), address.substr(0, colon)) > 0;
}

bool is_harmless_setting(const GitSetting& setting) {
  const std::string key = " " + setting.section + (setting.subsection ? ".*." : ".") + setting.name + " ";
  if (harmless_git_keys.contains(key)) return true;
  if (!setting.value) return false;
  if (key == " submodule.*.update ") return !setting.value->starts_with('!');
  return git_address_keys.contains(key) && is_plain_git_address(*setting.value);
}

std::string quote_for_git(const std::string& text) {
  return '"' + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

std::string spell_setting(const GitSetting& setting) {
  return setting.header() + setting.assignment();
}

std::set<std::string> spell_settings(const std::vector<GitSetting>& settings) {
  std::set<std::string> spelled;
  for (const GitSetting& setting : settings) spelled.insert(spell_setting(setting));
  return spelled;
}

}  // namespace

std::string GitSetting::key() const {
  return section + (subsection ? "." + *subsection : "") + "." + name;
}

std::string GitSetting::header() const {
  return "[" + section + (subsection ? " " + quote_for_git(*subsection) : "") + "]\n";
}

std::string GitSetting::assignment() const {
  if (!value) return "\t" + name + "\n";
  const bool is_plain = value->find_first_of(" \t\r\n\"\\#;") == std::string::npos;
  return "\t" + name + " = " + (is_plain ? *value : quote_for_git(*value)) + "\n";
}

void GitSetting::fields(Shape& shape) {
  shape.field("section", section);
  shape.field("subsection", subsection);
  shape.field("name", name);
  shape.field("value", value);
}

std::optional<std::vector<GitSetting>> parse_git_config(std::string_view text) {
  return GitConfigReader(text).read();
}

std::vector<std::string> risky_git_changes(std::string_view before, std::string_view after,
                                           const WorktreeCheck& is_own_worktree) {
  std::optional<std::vector<GitSetting>> earlier = parse_git_config(before);
  std::optional<std::vector<GitSetting>> later = parse_git_config(after);
  if (!earlier || !later) return {"text that cannot be parsed"};
  const auto is_worktree = [](const GitSetting& setting) { return setting.key() == "core.worktree"; };
  const auto is_own = [&](const GitSetting& setting) {
    return is_worktree(setting) && is_own_worktree && setting.value && is_own_worktree(*setting.value);
  };
  if (std::erase_if(*later, is_own) > 0) std::erase_if(*earlier, is_worktree);
  std::erase_if(*earlier, is_harmless_setting);
  std::erase_if(*later, is_harmless_setting);
  if (*earlier == *later) return {};

  std::set<std::string> keys;
  const auto add_missing = [&](const std::vector<GitSetting>& these, const std::vector<GitSetting>& those) {
    const std::set<std::string> present = spell_settings(those);
    for (const GitSetting& setting : these) {
      if (!present.contains(spell_setting(setting))) keys.insert(setting.key());
    }
  };
  add_missing(*earlier, *later);
  add_missing(*later, *earlier);
  if (keys.empty()) return {"the order of its settings"};
  return {keys.begin(), keys.end()};
}

std::optional<std::string> harmless_git_changes(std::string_view before, std::string_view after) {
  const std::optional<std::vector<GitSetting>> earlier = parse_git_config(before);
  const std::optional<std::vector<GitSetting>> later = parse_git_config(after);
  if (!earlier || !later) return std::nullopt;
  const std::set<std::string> had = spell_settings(*earlier);
  const std::set<std::string> wanted = spell_settings(*later);

  std::string text;
  std::size_t copied = 0;
  for (const GitSetting& setting : *earlier) {
    if (!is_harmless_setting(setting) || wanted.contains(spell_setting(setting))) continue;
    text.append(before.substr(copied, setting.begin - copied)).append("\n");
    copied = setting.end;
  }
  text.append(before.substr(copied));
  std::string header;
  for (const GitSetting& setting : *later) {
    if (!is_harmless_setting(setting) || had.contains(spell_setting(setting))) continue;
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    if (header != setting.header()) text += header = setting.header();
    text += setting.assignment();
  }
  if (text == before || !risky_git_changes(before, text).empty()) return std::nullopt;
  return text;
}

}  // namespace cofferdam::workspace
