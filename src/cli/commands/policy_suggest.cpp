#include <algorithm>

#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "config/suggest/suggest.hpp"
#include "config/toml_text.hpp"
#include "ledger/events/run.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::cli {
namespace {

/// The config is only read, to see its routes and canaries, so it needs no trust.
Result<config::Config> config_of_run(const Arguments& arguments, const ledger::Ledger& ledger,
                                     const std::string& run, const Environment& host) {
  if (const auto given = arguments.get("--config")) return config::load_config(*given, host);
  const auto start = TRY(ledger.last<events::RunStart>(run));
  if (const std::string path = start ? start->config.value_or("") : ""; !path.empty()) {
    Result<config::Config> config = config::load_config(path, host);
    if (config) return config;
    notice(config.error().message + "; so no route below takes over a credential");
  }
  return config::read_config(Json::object(), host.directory, host);
}

void print_suggestions(const config::Suggestions& suggestions, const Json& routes, const Json& rules) {
  if (!routes.items().empty()) print_line(config::routes_as_toml(routes));
  for (const Json& rule : rules.items()) {
    print_line(config::holds_null(rule)
                   ? "# TOML has no null, so this rule belongs in a JSON policy file:\n# " + rule.dump() +
                         "\n"
                   : config::toml_table("[[rules]]", rule));
  }
  for (const config::Refusal& refusal : suggestions.refusals()) {
    if (!refusal.why_not.empty())
      print_line(fmt::format("# Not suggested: {}: {}", printable(refusal.what, 160), refusal.why_not));
  }
  if (suggestions.left_out() > 0)
    print_line(fmt::format("# {} more refusals are in `cofferdam log`.", suggestions.left_out()));
}

Result<int> suggest_policy(const Arguments& arguments, const Environment& host) {
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::string run = TRY(ledger.find_run(arguments.get("RUN").value_or("")));
  const config::Config config = TRY(config_of_run(arguments, ledger, run, host));
  config::Suggestions suggestions(config);
  std::vector<policy::Call> calls;
  TRY(ledger.each({.run = run}, [&](const ledger::Event& event) {
    suggestions.add(event);
    if (const auto call = event.as<events::Call>(); call && call->decision == events::Decision::allow)
      calls.push_back({call->tool, call->arguments});
  }));
  if (arguments.has("--denied-calls"))
    calls.insert(calls.end(), suggestions.calls().begin(), suggestions.calls().end());
  const Json routes = suggestions.routes();
  const Json rules = calls.empty() ? Json::array() : policy::learn_policy(calls)["rules"];

  if (arguments.has("--json")) {
    print_json(Json::object({{"route", routes}, {"rules", rules}}));
    return exit_yes;
  }
  print_suggestions(suggestions, routes, rules);
  if (!suggestions.calls().empty() && !arguments.has("--denied-calls")) {
    notice(fmt::format("no rule allowed {}; --denied-calls learns from those too",
                       counted(suggestions.calls().size(), "tool call")));
  }
  notice(routes.items().empty() && rules.items().empty()
             ? fmt::format("the run {} gives nothing to suggest", run)
             : "the agent chose these. Add the ones that it should have to the config, and run `cofferdam "
               "trust`");
  return exit_yes;
}

}  // namespace

Command policy_suggest_command() {
  return {
      .name = "policy suggest",
      .summary =
          "Print the narrowest routes for what a run was refused, and rules for the tool calls that it made",
      .example = "cofferdam policy suggest",
      .parameters = {{"RUN", "the run; by default the latest"},
                     {"--denied-calls", "also learn from tool calls that no rule allowed"},
                     {"--config", "the config to suggest for; by default the run's", "FILE"},
                     {"--json", "print {route, rules} as JSON"}},
      .action = suggest_policy};
}

}  // namespace cofferdam::cli
