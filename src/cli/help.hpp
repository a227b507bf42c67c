// The commands described to people: `--help`, the man page and shell completions.
#pragma once

#include <string>

#include "cli/command.hpp"

namespace cofferdam::cli {

/// The whole program as one command, with every subcommand under its parent.
Command command_tree(std::vector<Command> commands);

/// `path` is the command's whole name, such as "cofferdam policy check".
std::string usage_line(const Command& command, const std::string& path);
std::string help_text(const Command& command, const std::string& path);
/// "--config FILE", "PATH..." and so on.
std::string synopsis(const Parameter& parameter);

}  // namespace cofferdam::cli
