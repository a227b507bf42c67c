// A command as data. The parser, `--help`, the man page and the shell completions all read this.
// src/cli/commands/NAME.cpp defines `Command NAME_command()`, and the build lists it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::cli {

/// Exit statuses for an answer. An Error exits with the value of its Fault.
inline constexpr int exit_yes = 0;
inline constexpr int exit_no = 1;
inline constexpr int exit_no_answer = 3;

enum class Arity { optional, required, any, some };

/// "--json" with no `value` is a flag, "--config" with the value "FILE" an option, and "RUN" a positional.
struct Parameter {
  std::string name;
  std::string help;
  std::string value;
  Arity arity = Arity::optional;
};

/// What the user typed, by `Parameter::name`.
struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> values;
  std::vector<std::string> command;  ///< What follows "--", byte for byte.

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
};

/// Whether a command takes "-- CMD...".
enum class Trailing { none, optional, required };

struct Command {
  /// "snapshot". A name with a space, "policy suggest", joins the subcommands of the first word.
  std::string name;
  std::string summary;  ///< One line. A command with none is internal and is not listed.
  std::string example;  ///< A whole command line.
  std::vector<Parameter> parameters;
  Trailing trailing = Trailing::none;
  /// Returns the exit status. Null if a subcommand is required.
  Result<int> (*action)(const Arguments&, const Environment&) = nullptr;
  /// The exit status of every error, bad usage included, in place of the Fault's.
  std::optional<int> error_status;
  std::vector<Command> subcommands;
};

std::vector<Command> all_commands();

/// Parses `words`, which lack the program's name, runs the command and prints any error.
int dispatch(std::vector<Command> commands, const std::vector<std::string>& words);

}  // namespace cofferdam::cli
