// Finds the command that was typed, parses its arguments with getopt_long and runs it.

#include "cli/command.hpp"

#include <getopt.h>

#include <algorithm>

#include "base/console/console.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "cli/help.hpp"

namespace cofferdam::cli {
namespace {

bool is_option(const Parameter& parameter) {
  return parameter.name.starts_with("--");
}

bool repeats(const Parameter& parameter) {
  return parameter.arity == Arity::any || parameter.arity == Arity::some;
}

Failure unknown_option(const Command& command, std::string_view word) {
  std::vector<std::string> names;
  for (const Parameter& parameter : command.parameters) {
    if (is_option(parameter)) names.push_back(parameter.name);
  }
  const std::string name(word.substr(0, word.find('=')));
  if (std::ranges::count(names, name) > 0) return bad_input("{} takes no value", name);
  return bad_input("unknown option {}{}", printable(name, 80), did_you_mean(name, names));
}

/// Reads the options into `arguments`, and returns the words that are not options.
Result<std::vector<std::string>> parse_options(const Command& command, std::vector<std::string> words,
                                               Arguments& arguments) {
  std::vector<option> options = {{"help", no_argument, nullptr, 'h'}};
  for (const Parameter& parameter : command.parameters) {
    const int takes = parameter.value.empty() ? no_argument : required_argument;
    if (is_option(parameter)) options.push_back({parameter.name.c_str() + 2, takes, nullptr, 0});
  }
  options.push_back({});
  words.insert(words.begin(), command.name);
  const std::vector<char*> argv = c_strings(words);
  const bool only_a_command =
      command.trailing != Trailing::none && std::ranges::all_of(command.parameters, is_option);

  std::vector<std::string> positionals;
  optind = 0;
  for (int index = 0, at = 1;; at = optind) {
    // A leading "-" returns positionals in place, and ":" leaves the messages to us.
    const int found = getopt_long(static_cast<int>(words.size()), argv.data(), "-:h", options.data(), &index);
    if (found == -1 || (found == 1 && only_a_command)) {
      auto& rest = command.trailing == Trailing::none ? positionals : arguments.command;
      rest.insert(rest.end(), words.begin() + (found == 1 ? at : optind), words.end());
      return positionals;
    }
    if (found == 1) {
      positionals.emplace_back(optarg);
      continue;
    }
    if (found == ':') return bad_input("{} needs a value", words[at]);
    if (found == '?') return unknown_option(command, words[at]);
    const std::string name = found == 'h' ? "--help" : std::string("--") + options[index].name;
    // An abbreviation that works today would break when a later release adds a like option.
    if (found != 'h' && !words[at].starts_with(name)) return unknown_option(command, words[at]);
    arguments.values[name].emplace_back(optarg != nullptr ? optarg : "");
  }
}

Result<Arguments> parse_arguments(const Command& command, const std::vector<std::string>& words) {
  Arguments arguments;
  const std::vector<std::string> positionals = TRY(parse_options(command, words, arguments));
  if (arguments.has("--help")) return arguments;
  auto next = positionals.begin();
  if (command.action == nullptr && next == positionals.end()) return bad_input("a command is needed");
  for (const Parameter& parameter : command.parameters) {
    while (!is_option(parameter) && next != positionals.end() &&
           (repeats(parameter) || !arguments.has(parameter.name))) {
      arguments.values[parameter.name].push_back(*next++);
    }
    const std::size_t count = arguments.all(parameter.name).size();
    const bool needed = parameter.arity == Arity::required || parameter.arity == Arity::some;
    if (count == 0 && needed) return bad_input("{} is needed: {}", synopsis(parameter), parameter.help);
    if (count > 1 && !repeats(parameter) && !parameter.value.empty())
      return bad_input("{} is given twice", parameter.name);
  }
  if (next != positionals.end()) {
    std::vector<std::string> names;
    for (const Command& sub : command.subcommands) {
      if (!sub.summary.empty()) names.push_back(sub.name);
    }
    return bad_input("{} `{}`{}", names.empty() ? "unexpected argument" : "unknown command",
                     printable(*next, 80), did_you_mean(*next, names));
  }
  if (command.trailing == Trailing::required && arguments.command.empty())
    return bad_input("a command is needed after --");
  return arguments;
}

Result<int> parse_and_run(const Command& command, const std::string& path,
                          const std::vector<std::string>& words) {
  const auto arguments = parse_arguments(command, words);
  if (!arguments) {
    return bad_input("{}\nUsage: {}\nSee `{} --help`.", arguments.error().message, usage_line(command, path),
                     path);
  }
  if (arguments->has("--help")) {
    print_line(help_text(command, path));
    return exit_yes;
  }
  const Environment host = TRY(Environment::capture());
  return command.action(*arguments, host);
}

}  // namespace

bool Arguments::has(std::string_view name) const {
  return values.contains(name);
}

std::optional<std::string> Arguments::get(std::string_view name) const {
  const auto found = values.find(name);
  return found != values.end() ? std::optional(found->second.back()) : std::nullopt;
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto found = values.find(name);
  return found != values.end() ? found->second : std::vector<std::string>();
}

int dispatch(std::vector<Command> commands, const std::vector<std::string>& words) {
  if (words.size() == 1 && (words[0] == "--version" || words[0] == "version")) {
    print_line(fmt::format("cofferdam {}", version()));
    return exit_yes;
  }
  const Command root = command_tree(std::move(commands));
  const Command* command = &root;
  std::string path = root.name;
  std::optional<int> error_status;
  const bool wants_help = !words.empty() && words[0] == "help";
  auto word = words.begin() + (wants_help ? 1 : 0);
  for (; word != words.end(); ++word) {
    const auto sub = std::ranges::find(command->subcommands, *word, &Command::name);
    if (sub == command->subcommands.end()) break;
    command = &*sub;
    path += " " + sub->name;
    if (sub->error_status) error_status = sub->error_status;
  }
  std::vector<std::string> rest(word, words.end());
  if (wants_help || words.empty()) rest = {"--help"};

  Result<int> status = fail("the command did not run");
  try {
    status = parse_and_run(*command, path, rest);
  } catch (const std::exception& exception) {
    status = fail("internal error: {}", exception.what());
  }
  if (status) return *status;
  notice(status.error().message);
  return error_status.value_or(static_cast<int>(status.error().fault));
}

}  // namespace cofferdam::cli
