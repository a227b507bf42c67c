#include "policy/shell/commands.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"

namespace cofferdam::policy {
namespace {

enum class Operands : std::uint8_t { texts, files, files_or_here, pattern_and_files, one_file, none };

struct Looker {
  std::string_view name;
  std::string_view flags;   ///< The letters of its harmless options.
  std::string_view valued;  ///< The same for those that take a value.
  Operands operands;
};

constexpr auto lookers = std::to_array<Looker>({
    {"basename", "a", "s", Operands::texts},
    {"cat", "AbeEnstTv", "", Operands::files},
    {"cmp", "ls", "n", Operands::files},
    {"cut", "s", "bcdf", Operands::files},
    {"diff", "abBciNqruwy", "U", Operands::files},
    {"dirname", "", "", Operands::texts},
    {"du", "achkms", "d", Operands::files_or_here},
    {"false", "", "", Operands::none},
    {"git blame", "lsw", "L", Operands::files},
    {"git branch", "arv", "", Operands::none},
    {"git diff", "bpMuw", "U", Operands::files},
    {"git log", "ip", "nSG", Operands::files},
    {"git ls-files", "cdmos", "", Operands::files},
    {"git remote", "v", "", Operands::none},
    {"git rev-parse", "q", "", Operands::files},
    {"git show", "psw", "U", Operands::files},
    {"git status", "bsuv", "", Operands::files},
    {"grep", "acEFhHiIlLnoPqrsvwx", "ABCm", Operands::pattern_and_files},
    {"head", "qv", "cn", Operands::files},
    {"ls", "aAdFhilrRSt", "", Operands::files_or_here},
    {"nl", "", "b", Operands::files},
    {"pwd", "LP", "", Operands::none},
    {"rg", "cFHilnNoqSvwx", "ABCgmtT", Operands::pattern_and_files},
    {"seq", "w", "s", Operands::texts},
    {"sleep", "", "", Operands::texts},
    {"sort", "bfhnruV", "kt", Operands::files},
    {"stat", "", "c", Operands::files},
    {"tail", "qv", "cn", Operands::files},
    {"tr", "cds", "", Operands::texts},
    {"true", "", "", Operands::none},
    {"uname", "amrs", "", Operands::none},
    {"uniq", "cdiu", "", Operands::one_file},
    {"wc", "clmw", "", Operands::files},
    {"which", "a", "", Operands::texts},
    {"whoami", "", "", Operands::none},
});

/// In full, since programs take any abbreviation of the others.
constexpr std::string_view harmless_long_options =
    " abbrev-ref all author cached color decorate exclude exclude-dir graph grep include name-only "
    "name-status"
    " no-color numstat oneline porcelain short show-current show-toplevel since staged stat until ";
constexpr std::string_view harmless_find_tests =
    " -a -and -empty -false -iname -ipath -maxdepth -mindepth -mmin -mtime -name -not -o -or -path -print "
    "-print0"
    " -prune -regex -size -true -type ";
constexpr std::string_view harmless_variables =
    " CGO_ENABLED FORCE_COLOR GO111MODULE GOARCH GOOS LANG LC_ALL NO_COLOR NODE_ENV PYTHONDONTWRITEBYTECODE"
    " PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ ";

bool is_option(const ShellWord& word) {
  return word.text.size() > 1 && word.text[0] == '-';
}

ShellWord fixed_word(const std::string& text) {
  return {text, text};
}

CommandUse use_of_looker(const Looker& looker, std::span<const ShellWord> words) {
  CommandUse use{.only_looks = true};
  bool has_options = true;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view text = words[at].text;
    if (!has_options || !is_option(words[at])) {
      use.reads.push_back(words[at]);
    } else if (text.starts_with("--")) {
      has_options = text != "--";
      use.only_looks = use.only_looks && (!has_options || lists_word(harmless_long_options,
                                                                     text.substr(2, text.find('=') - 2)));
    } else if (const std::size_t other = text.find_first_not_of(std::string(looker.flags) + "0123456789", 1);
               other != std::string_view::npos) {
      use.only_looks = use.only_looks && looker.valued.contains(text[other]);
      // Git takes the value of `-U` only in the same word.
      if (use.only_looks && other + 1 == text.size() && text[other] != 'U') ++at;
    }
  }
  // A file's name can be an option, and some of these programs have options that write or run.
  const bool has_sharp_options = lists_word(" sort uniq rg ", looker.name) || looker.name.starts_with("git");
  if (has_sharp_options && std::ranges::any_of(words, &ShellWord::is_wild)) use.only_looks = false;
  // Claude Code asks about these even in quotes.
  if (std::ranges::any_of(
          words, [](const ShellWord& word) { return word.text.contains("$(") || word.text.contains('`'); }))
    use.only_looks = false;
  if (looker.operands == Operands::none || looker.operands == Operands::one_file)
    use.only_looks = use.only_looks && use.reads.size() <= (looker.operands == Operands::none ? 0U : 1U);
  if (looker.operands == Operands::none || looker.operands == Operands::texts) use.reads.clear();
  const bool has_own_pattern =
      std::ranges::none_of(words,
                           [](const ShellWord& word) {
                             return word.text == "--include" || word.text.starts_with("--exclude");
                           }) ||
      std::ranges::none_of(words, [](const ShellWord& word) {
        return word.text.starts_with("--") && !word.text.contains('=');
      });
  if (looker.operands == Operands::pattern_and_files && use.only_looks && has_own_pattern &&
      !use.reads.empty() && !use.reads[0].is_wild)
    use.reads.erase(use.reads.begin());
  if (looker.operands == Operands::files_or_here && use.reads.empty()) use.reads.push_back(fixed_word("."));
  // `git show HEAD:FILE`.
  for (ShellWord& word : use.reads) {
    if (looker.name.starts_with("git") && word.text.contains(':'))
      word.text.erase(0, word.text.find(':') + 1);
  }
  return use;
}

CommandUse use_of_find(std::span<const ShellWord> words) {
  CommandUse use{.only_looks = true};
  bool in_tests = false;
  for (const ShellWord& word : words) {
    in_tests = in_tests || is_option(word) || word.text == "(" || word.text == "!";
    if (!in_tests) use.reads.push_back(word);
    const bool is_number = word.text.size() > 1 && word.text[1] >= '0' && word.text[1] <= '9';
    if (is_option(word) && !is_number && !lists_word(harmless_find_tests, word.text)) use.only_looks = false;
    use.runs_others =
        use.runs_others || word.is_wild ||
        lists_word(" -delete -exec -execdir -files0-from -fls -fprint -fprint0 -fprintf -ok -okdir ",
                   word.text);
  }
  if (use.reads.empty()) use.reads.push_back(fixed_word("."));
  return use;
}

std::vector<ShellWord> operands_in(std::span<const ShellWord> words) {
  std::vector<ShellWord> operands;
  for (const ShellWord& word : words) {
    if (!is_option(word)) {
      operands.push_back(word);
    } else if (word.text.contains('=')) {
      operands.push_back(fixed_word(word.text.substr(word.text.find('=') + 1)));
    }
  }
  return operands;
}

CommandUse use_of_sed(std::span<const ShellWord> words) {
  std::vector<ShellWord> files = operands_in(words);
  if (files.empty()) return {};
  const std::string script = files[0].text;
  files.erase(files.begin());
  const bool prints_lines = words.size() == files.size() + 2 && words[0].text == "-n" &&
                            script.ends_with('p') &&
                            script.find_first_not_of("0123456789,$") == script.size() - 1 &&
                            std::ranges::none_of(words, &ShellWord::is_wild);
  if (prints_lines) return {.only_looks = true, .reads = files};
  return {.changes = files};
}

}  // namespace

CommandUse use_of(std::span<const ShellWord> words) {
  std::string name = words[0].text;
  std::span<const ShellWord> rest = words.subspan(1);
  if (name == "echo") return {.only_looks = true};
  if (name == "find") return use_of_find(rest);
  if (name == "sed") return use_of_sed(rest);
  if (lists_word(" cp mkdir mv rm rmdir tee touch ", name)) return {.changes = operands_in(rest)};
  if (name.contains(' ')) return {};
  if (name == "git" && !rest.empty()) {
    name += " " + rest[0].text;
    rest = rest.subspan(1);
  }
  const auto looker = std::ranges::find(lookers, name, &Looker::name);
  return looker == lookers.end() ? CommandUse() : use_of_looker(*looker, rest);
}

std::span<const ShellWord> unwrapped(std::span<const ShellWord> words) {
  if (words.size() < 2 || !lists_word(" nice nohup stdbuf time timeout xargs ", words[0].text)) return words;
  const std::string& name = words[0].text;
  const auto is_plain_value = [&](std::size_t at) {
    return at < words.size() && words[at].written.find_first_not_of(
                                    "0123456789.-+=smhdeionABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos;
  };
  std::size_t start = 1;
  while (start < words.size() && is_option(words[start])) {
    const std::string& option = words[start].text;
    const bool takes_value =
        (name == "timeout" && (option == "-s" || option == "-k")) || (name == "nice" && option == "-n");
    const bool is_whole = (name == "time" && option == "-p") ||
                          (name == "stdbuf" && option.size() > 2 && is_plain_value(start));
    if (!is_whole && !(takes_value && is_plain_value(start + 1))) return words;
    start += takes_value ? 2 : 1;
  }
  if (name == "timeout" && !is_plain_value(start++)) return words;
  return start < words.size() ? words.subspan(start) : words;
}

bool is_harmless_setting(const ShellWord& assignment) {
  return lists_word(harmless_variables, assignment.written.substr(0, assignment.written.find('=')));
}

}  // namespace cofferdam::policy
