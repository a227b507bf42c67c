#include "base/console/console.hpp"
#include "cli/shared/policy_inputs.hpp"
#include "policy/authoring/explain.hpp"
#include "policy/shell/parts.hpp"

namespace cofferdam::cli {
namespace {

int explain_rules(const config::PolicySource& source, bool as_json) {
  for (const policy::Policy* policy : {&source.tools, &source.lowered_routes}) {
    for (const policy::RuleAccount& account : policy::explain(*policy)) {
      if (as_json) {
        print_json(account.to_json());
      } else {
        print_line(account.rule + ": " + account.description);
      }
    }
  }
  if (source.ready_provenance)
    notice("the ready provenance rules are added; `cofferdam policy ready` prints them");
  if (!as_json) {
    print_line("A forbid wins, then an ask, then an allow, which refuses arguments that it does not name.");
    print_line("A forbid or an ask also matches an argument that is absent or of another type.");
    print_line("Every other call is denied.");
  }
  return exit_yes;
}

void print_call_account(const policy::Call& call, const policy::Decision& decision,
                        const std::vector<policy::RuleAccount>& accounts, bool as_json) {
  if (as_json) {
    Json rules = Json::array();
    for (const policy::RuleAccount& account : accounts) rules.push(account.to_json());
    return print_json(decision.to_json().set("rules", std::move(rules)));
  }
  print_line(describe_decision(call, decision));
  for (const policy::RuleAccount& account : accounts) {
    print_line(fmt::format("  {}: {}\n    {}", account.rule, account.description, account.outcome));
  }
}

Result<int> explain_policy(const Arguments& arguments, const Environment& host) {
  const config::PolicySource source = TRY(load_policy_argument(arguments, "POLICY", host));
  if (!arguments.has("--call") && !arguments.has("--calls"))
    return explain_rules(source, arguments.has("--json"));

  std::vector<policy::Call> calls;
  if (const auto path = arguments.get("--calls")) calls = TRY(load_calls(*path));
  for (const std::string& text : arguments.all("--call")) {
    const Result<policy::Call> call = [&]() -> Result<policy::Call> {
      return policy::Call::from_json(TRY(parse_json(text)));
    }();
    if (!call) return Failure(call.error().within("--call"));
    calls.push_back(*call);
  }
  SupposedRun run(arguments);
  bool all_allowed = true;
  for (const policy::Call& given : calls) {
    const policy::Policy& policy = source.policy_for(given.tool);
    const policy::Call call = policy::with_parts(policy, given, policy::parts_of(given, host.directory));
    const policy::Decision decision = decide(policy, call, run.facts());
    print_call_account(call, decision, policy::explain(policy, call, run.facts()), arguments.has("--json"));
    run.uses.record(decision);
    all_allowed = all_allowed && decision.effect == policy::Effect::allow;
  }
  return all_allowed ? exit_yes : exit_no;
}

}  // namespace

Command policy_explain_command() {
  return {.name = "policy explain",
          .summary = "Show a policy in plain words, or what each rule makes of a call",
          .example =
              R"(cofferdam policy explain policy.json --call '{"tool": "pay", "arguments": {"amount": 9}}')",
          .parameters = with_run_parameters({
              {"POLICY", "A policy in JSON or TOML, or a cofferdam.toml", "", Arity::required},
              {"--call", "A call, as {tool, arguments}", "JSON", Arity::any},
              {"--calls", "A line for each call; - is standard input", "FILE"},
              {"--json", "Print a line of JSON for each rule, or for each call"},
          }),
          .action = explain_policy};
}

}  // namespace cofferdam::cli
