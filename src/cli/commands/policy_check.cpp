#include "base/console/console.hpp"
#include "cli/shared/policy_inputs.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/shell/parts.hpp"

namespace cofferdam::cli {
namespace {

Result<int> check_calls(const Arguments& arguments, const Environment& host) {
  config::PolicySource source = TRY(load_policy_argument(arguments, "POLICY", host));
  if (const auto path = arguments.get("--tools")) {
    const std::vector<Json> tools = TRY(load_tools(*path));
    const Status fit = policy::check_against_tools(source.tools, tools);
    if (!fit) return Failure(fit.error().in_file(*arguments.get("POLICY")));
    if (source.ready_provenance) {
      source.tools = TRY(source.tools.with_rules_of(TRY(policy::Policy::parse(
          policy::provenance_policy(tools, source.tool_words, arguments.get("--task").value_or(""))))));
    }
  } else if (source.ready_provenance) {
    return bad_input("the config's ready rules are made from the tools; name a file of them with --tools");
  }

  SupposedRun run(arguments);
  bool all_allowed = true;
  for (const policy::Call& call : TRY(load_calls(*arguments.get("--calls")))) {
    const policy::Policy& rules = source.policy_for(call.tool);
    const policy::Decision decision =
        decide(rules, policy::with_parts(rules, call, policy::parts_of(call, host.directory)), run.facts());
    run.uses.record(decision);
    all_allowed = all_allowed && decision.effect == policy::Effect::allow;
    if (arguments.has("--json")) {
      print_json(decision.to_json());
    } else {
      print_line(describe_decision(call, decision));
    }
  }
  return all_allowed ? exit_yes : exit_no;
}

}  // namespace

Command policy_check_command() {
  return {
      .name = "policy check",
      .summary = "Decide each call of a file, in order",
      .example = "cofferdam policy check policy.json --calls calls.jsonl",
      .parameters = with_run_parameters({
          {"POLICY", "A policy in JSON or TOML, or a cofferdam.toml", "", Arity::required},
          {"--calls", "A line {tool, arguments} for each call; - is standard input", "FILE", Arity::required},
          {"--tools", "The tools, as MCP lists them; a rule must fit its tool", "FILE"},
          {"--json", "Print a line {decision, rule, reason} for each call"},
      }),
      .action = check_calls};
}

}  // namespace cofferdam::cli
