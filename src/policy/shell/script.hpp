// A parser for the shell's command language: quoting, lists, pipelines, compound commands, redirections,
// here-documents and substitutions. It expands nothing and runs nothing.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::policy {

inline constexpr std::size_t max_script_size = std::size_t{1} << 20;
inline constexpr int max_script_depth = 32;

struct ShellWord {
  std::string written;
  std::string text;      ///< Without its quoting.
  bool is_wild = false;  ///< The shell matches it against files' names.
};

struct ShellCommand {
  std::vector<ShellWord> assignments;
  std::vector<ShellWord> words;
  std::vector<ShellWord> inputs;  ///< The files of its redirections.
  std::vector<ShellWord> outputs;
};

struct ShellScript {
  std::vector<ShellCommand> commands;  ///< Every simple command, however deep it lies.
  /// It runs nothing but `commands`, with the words as they stand, and waits for them. False for a variable,
  /// a substitution, a subshell, a function or `&`.
  bool is_plain = true;
  /// False for a syntax error, `case`, or a script past the limits. Then it is not plain, and may have more
  /// commands.
  bool is_whole = true;
};

ShellScript parse_shell(std::string_view text);

}  // namespace cofferdam::policy
