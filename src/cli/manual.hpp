// The man page and the shell completions, made from the same data as `--help`.
#pragma once

#include <string>

#include "cli/command.hpp"

namespace cofferdam::cli {

/// `root` is what `command_tree` returns.
std::string man_page(const Command& root);
std::string bash_completions(const Command& root);
std::string zsh_completions(const Command& root);
std::string fish_completions(const Command& root);

}  // namespace cofferdam::cli
