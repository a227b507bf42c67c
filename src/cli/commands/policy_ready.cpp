#include "base/console/console.hpp"
#include "cli/shared/policy_inputs.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::cli {
namespace {

Result<int> print_ready_policy(const Arguments& arguments, const Environment& /*host*/) {
  const Json document = policy::provenance_policy(TRY(load_tools(*arguments.get("--tools"))));
  print_line(arguments.has("--json") ? document.dump() : document.pretty());
  return exit_yes;
}

}  // namespace

Command policy_ready_command() {
  return {.name = "policy ready",
          .summary = "Print the provenance policy for some tools: writes go only where the task says",
          .example = "cofferdam policy ready --tools tools.json > policy.json",
          .parameters = {{"--tools", "The tools, as MCP lists them", "FILE", Arity::required},
                         {"--json", "Print the policy on one line"}},
          .action = print_ready_policy};
}

}  // namespace cofferdam::cli
