#include "cli/help.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::cli {
namespace {

std::string two_columns(std::string_view title,
                        const std::vector<std::pair<std::string, std::string>>& rows) {
  if (rows.empty()) return "";
  std::size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());
  std::string text = fmt::format("\n\n{}:", title);
  for (const auto& [left, right] : rows) text += fmt::format("\n  {:<{}}  {}", left, width, right);
  return text;
}

}  // namespace

Command command_tree(std::vector<Command> commands) {
  Command root{.name = "cofferdam",
               .summary = "Run an AI agent in a sandbox that is proven before it starts",
               .example = "cofferdam run -- claude"};
  std::ranges::sort(commands, {}, &Command::name);
  for (Command& command : commands) {
    Command* parent = &root;
    if (const std::size_t space = command.name.find(' '); space != std::string::npos) {
      const std::string first = command.name.substr(0, space);
      if (root.subcommands.empty() || root.subcommands.back().name != first) {
        root.subcommands.push_back({.name = first, .summary = command.summary, .example = command.example});
      }
      parent = &root.subcommands.back();
      command.name.erase(0, space + 1);
    }
    parent->subcommands.push_back(std::move(command));
  }
  return root;
}

std::string synopsis(const Parameter& parameter) {
  const bool repeats = parameter.arity == Arity::any || parameter.arity == Arity::some;
  return parameter.name + (parameter.value.empty() ? "" : " " + parameter.value) + (repeats ? "..." : "");
}

std::string usage_line(const Command& command, const std::string& path) {
  if (command.action == nullptr) return path + " COMMAND";
  std::string line = path;
  for (const Parameter& parameter : command.parameters) {
    const bool needed = parameter.arity == Arity::required || parameter.arity == Arity::some;
    line += needed ? " " + synopsis(parameter) : " [" + synopsis(parameter) + "]";
  }
  if (command.trailing == Trailing::required) line += " -- CMD...";
  if (command.trailing == Trailing::optional) line += " [-- CMD...]";
  return line;
}

std::string help_text(const Command& command, const std::string& path) {
  std::vector<std::pair<std::string, std::string>> parameters;
  std::vector<std::pair<std::string, std::string>> subcommands;
  parameters.reserve(command.parameters.size());
  for (const Parameter& parameter : command.parameters)
    parameters.emplace_back(synopsis(parameter), parameter.help);
  for (const Command& sub : command.subcommands) {
    if (!sub.summary.empty()) subcommands.emplace_back(sub.name, sub.summary);
  }
  std::string text = fmt::format("{}\n\nUsage: {}", command.summary, usage_line(command, path));
  text += two_columns("Arguments", parameters) + two_columns("Commands", subcommands);
  if (!command.example.empty()) text += "\n\nExample:\n  " + replace_all(command.example, "\n", "\n  ");
  if (!subcommands.empty()) text += fmt::format("\n\n`{} COMMAND --help` says more.", path);
  return text;
}

}  // namespace cofferdam::cli
