#include "base/console/console.hpp"
#include "cli/shared/policy_inputs.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::cli {
namespace {

Result<int> lint_policy(const Arguments& arguments, const Environment& host) {
  const config::PolicySource source = TRY(load_policy_argument(arguments, "POLICY", host));
  std::vector<Json> tools;
  for (const std::string& path : arguments.all("--tools")) {
    for (Json& tool : TRY(load_tools(path))) tools.push_back(std::move(tool));
  }
  const std::vector<policy::Finding> findings = policy::lint(source.tools, tools);
  for (const policy::Finding& finding : findings) {
    const Json fields = finding.to_json();
    if (arguments.has("--json")) {
      print_json(fields);
    } else {
      print_line(fmt::format("{}: {} (line {}): {}", fields["level"].text(), finding.rule, finding.line,
                             finding.message));
    }
  }
  if (findings.empty())
    notice(tools.empty() ? "no findings; give --tools to check the rules against the tools too"
                         : "no findings");
  return findings.empty() ? exit_yes : exit_no;
}

}  // namespace

Command policy_lint_command() {
  return {.name = "policy lint",
          .summary = "Find rules that grant more, or less, than they seem to",
          .example = "cofferdam policy lint policy.json --tools tools.json",
          .parameters = {{"POLICY", "A policy in JSON or TOML, or a cofferdam.toml", "", Arity::required},
                         {"--tools", "The tools, as MCP lists them", "FILE", Arity::any},
                         organisation_parameter(),
                         {"--json", "Print a line {level, rule, line, message} for each finding"}},
          .action = lint_policy};
}

}  // namespace cofferdam::cli
