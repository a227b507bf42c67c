#include "cli/shared/standalone_options.hpp"

#include "base/text/text.hpp"
#include "config/sections/config.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/sections/workspace_section.hpp"

namespace cofferdam::cli {

std::vector<Parameter> standalone_parameters(const std::vector<Parameter>& more) {
  std::vector<Parameter> parameters = {
      {"--policy", "The rules, in JSON or TOML", "FILE"},
      {"--config", "Take rules, approvals and the planner from a config", "FILE"},
      {"--organisation", "Rules that no policy can override", "FILE"},
      {"--ready", "Add a ready policy: provenance", "NAME"},
      {"--task", "What the user asked for, in their words", "TEXT"},
      {"--trusted", "Tools whose results are trusted; may be repeated", "GLOB", Arity::any},
      {"--trust-workspace", "Start untainted: the agent's files hold nothing hostile"}};
  parameters.insert(parameters.end(), more.begin(), more.end());
  return parameters;
}

Result<run::StandaloneOptions> read_standalone_options(const Arguments& arguments, const Environment& host) {
  if (!arguments.has("--policy") && !arguments.has("--config") && !arguments.has("--ready")) {
    return bad_input("give the rules with --policy FILE, --config FILE or --ready provenance");
  }
  if (arguments.get("--policy") == "-") return bad_input("standard input is in use; give --policy a file");
  run::StandaloneOptions options{.task = arguments.get("--task").value_or("")};
  if (const auto path = arguments.get("--config")) {
    const config::Config config = TRY(config::load_config(*path, host));
    options.tools = *config.tools;
    options.wants_gvisor = config.sandbox->image.gvisor;
    options.trusted_workspace = config.workspace->trusted;
    options.memory = config.workspace->memory.mode;
  }
  policy::Policy& rules = options.tools.policy;
  if (const auto path = arguments.get("--policy")) rules = TRY(config::with_policy_file(rules, *path));
  if (const auto path = arguments.get("--organisation"))
    rules = TRY(config::under_organisation_file(rules, *path));
  if (const auto name = arguments.get("--ready")) {
    if (*name != "provenance")
      return bad_input("`{}` is no ready policy; there is `provenance`", printable(*name, 64));
    options.tools.ready_provenance = true;
  }
  for (const std::string& glob : arguments.all("--trusted")) options.tools.trusted.push_back(glob);
  options.trusted_workspace = options.trusted_workspace || arguments.has("--trust-workspace");
  return options;
}

std::vector<std::string> standalone_words(const Arguments& arguments, const Environment& host) {
  std::vector<std::string> words;
  for (const Parameter& parameter : standalone_parameters({})) {
    if (parameter.value.empty()) {
      if (arguments.has(parameter.name)) words.push_back(parameter.name);
      continue;
    }
    for (const std::string& value : arguments.all(parameter.name)) {
      words.push_back(parameter.name);
      words.push_back(parameter.value == "FILE" ? host.resolve(value, host.directory) : value);
    }
  }
  return words;
}

}  // namespace cofferdam::cli
