#include "cli/manual.hpp"

#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/help.hpp"

namespace cofferdam::cli {
namespace {

Result<int> print_manual(const Arguments& arguments, const Environment& /*host*/) {
  const std::map<std::string, std::string (*)(const Command&)> writers = {
      {"man", man_page}, {"bash", bash_completions}, {"zsh", zsh_completions}, {"fish", fish_completions}};
  const std::string format = *arguments.get("FORMAT");
  if (!writers.contains(format))
    return bad_input("unknown format `{}`; use man, bash, zsh or fish", printable(format, 80));
  print_line(writers.at(format)(command_tree(all_commands())));
  return exit_yes;
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the man page, or completions for a shell",
          .example = "source <(cofferdam manual bash)",
          .parameters = {{"FORMAT", "man, bash, zsh or fish", "", Arity::required}},
          .action = print_manual};
}

}  // namespace cofferdam::cli
