#include "cli/manual.hpp"

#include "base/text/text.hpp"
#include "cli/help.hpp"

namespace cofferdam::cli {
namespace {

struct Listed {
  std::string path;
  const Command* command;
};

/// Parents first, and no internal command.
std::vector<Listed> listed_commands(const Command& command, const std::string& path) {
  std::vector<Listed> all = {{path, &command}};
  for (const Command& sub : command.subcommands) {
    if (sub.summary.empty()) continue;
    for (Listed& listed : listed_commands(sub, path + " " + sub.name)) all.push_back(std::move(listed));
  }
  return all;
}

std::string roff(std::string_view text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "\n", "\n\\&");
}

std::string completion_words(const Command& command) {
  std::vector<std::string> words = {"--help"};
  for (const Command& sub : command.subcommands) {
    if (!sub.summary.empty()) words.push_back(sub.name);
  }
  for (const Parameter& parameter : command.parameters) {
    if (parameter.name.starts_with("--")) words.push_back(parameter.name);
  }
  return join(words, " ");
}

/// The arms of a shell `case` on "the words typed so far, and a space", deepest command first.
std::string completion_cases(const Command& root) {
  std::string arms;
  for (const auto& [path, command] : listed_commands(root, root.name)) {
    arms.insert(0, fmt::format("    '{} '*) offered='{}' ;;\n", path, completion_words(*command)));
  }
  return "    *' -- '*) offered= ;;\n" + arms;
}

}  // namespace

std::string man_page(const Command& root) {
  std::string page = fmt::format(
      ".TH COFFERDAM 1 \"\" \"cofferdam {}\"\n.SH NAME\ncofferdam \\- {}\n.SH SYNOPSIS\n{}\n.SH COMMANDS\n",
      version(), root.summary, roff(root.example));
  for (const auto& [path, command] : listed_commands(root, root.name)) {
    if (command->action == nullptr) continue;
    page += fmt::format(".SS {}\n{}.\n.PP\n.B {}\n", roff(path), roff(command->summary),
                        roff(usage_line(*command, path)));
    for (const Parameter& parameter : command->parameters)
      page += fmt::format(".TP\n.B {}\n{}\n", roff(synopsis(parameter)), roff(parameter.help));
    page += fmt::format(".PP\nExample:\n.EX\n{}\n.EE\n", roff(command->example));
  }
  return page +
         ".SH EXIT STATUS\n.B run\nexits as its command did; 125 if that was not started, 126 and 127 "
         "as\n.BR env (1),\n"
         "124 at the time limit, and 128+n for a signal.\n.B hook\nexits 2 to block.\n"
         "The others exit 0 for yes, 1 for no or a finding, 2 for bad input, and 3 for no answer.\n"
         ".SH FILES\n.TP\n.I cofferdam.toml\nA project's config.\n.TP\n.I $XDG_STATE_HOME/cofferdam\n"
         "The ledger, trust, staged changes, kept homes and snapshots.\n"
         ".SH SEE ALSO\nThe manual in\n.IR /usr/share/doc/cofferdam .";
}

std::string bash_completions(const Command& root) {
  return "_cofferdam() {\n  local offered\n  case \"cofferdam ${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n" +
         completion_cases(root) +
         "  esac\n  mapfile -t COMPREPLY < <(compgen -W \"$offered\" -- \"${COMP_WORDS[COMP_CWORD]}\")\n}\n"
         "complete -o default -F _cofferdam cofferdam";
}

std::string zsh_completions(const Command& root) {
  return "#compdef cofferdam\nlocal offered\ncase \"cofferdam ${words[2,CURRENT-1]} \" in\n" +
         completion_cases(root) + "esac\ncompadd -- ${=offered} || _files";
}

std::string fish_completions(const Command& root) {
  std::vector<std::string> lines;
  for (const auto& [path, command] : listed_commands(root, root.name)) {
    const std::string when =
        command == &root
            ? "__fish_use_subcommand"
            : replace_all(path.substr(root.name.size()), " ", "; and __fish_seen_subcommand_from ").substr(6);
    lines.push_back(fmt::format("complete -c cofferdam -n '{}' -a '{}'", when, completion_words(*command)));
  }
  return join(lines, "\n");
}

}  // namespace cofferdam::cli
