#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/shared/policy_inputs.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::cli {
namespace {

std::string describe_sorting(const policy::SortedTool& tool) {
  std::string line =
      fmt::format("{:5} {}: {}", tool.reads ? "read" : "write", printable(tool.name, 120), tool.why);
  if (!tool.reads) return line;
  return fmt::format("{}. {}: {}", line, tool.is_on_subject ? "Free" : "Not free", tool.why_on_subject);
}

Result<int> print_ready_policy(const Arguments& arguments, const Environment& host) {
  const std::vector<Json> tools = TRY(load_tools(*arguments.get("--tools")));
  policy::ToolWords words;
  if (const auto path = arguments.get("--config"))
    words = TRY(config::load_policy_source(*path, host)).tool_words;
  for (const auto& [option, globs] :
       {std::pair{"--read", &words.reads}, {"--write", &words.writes}, {"--annotated", &words.annotated}}) {
    for (const std::string& glob : arguments.all(option)) globs->push_back(glob);
  }
  const std::string task = arguments.get("--task").value_or("");

  const bool explains = arguments.has("--explain");
  for (const policy::SortedTool& tool : policy::sort_tools(tools, words, task)) {
    if (!explains) {
      if (!arguments.has("--json")) notice(describe_sorting(tool));
    } else if (arguments.has("--json")) {
      print_json(tool.to_json());
    } else {
      print_line(describe_sorting(tool));
    }
  }
  if (explains) return exit_yes;
  const Json document = policy::provenance_policy(tools, words, task);
  print_line(arguments.has("--json") ? document.dump() : document.pretty());
  if (!arguments.has("--json"))
    notice("correct this with --read and --write, or with `reads` and `writes` under [policy]");
  return exit_yes;
}

}  // namespace

Command policy_ready_command() {
  return {.name = "policy ready",
          .summary = "Print the provenance policy for some tools: writes go only where the task says",
          .example = "cofferdam policy ready --tools tools.json > policy.json",
          .parameters = {{"--tools", "The tools, as MCP lists them", "FILE", Arity::required},
                         {"--task", "The user's task, whose subject decides which reads are free", "TEXT"},
                         {"--read", "Take these tools for reads", "GLOB", Arity::any},
                         {"--write", "Take these tools for writes", "GLOB", Arity::any},
                         {"--annotated", "Believe the annotations of these tools", "GLOB", Arity::any},
                         {"--config", "Take those three lists from this config too", "FILE"},
                         {"--explain", "Print only how each tool was sorted, and why"},
                         {"--json", "Print the policy on one line, or a line of JSON for each tool"}},
          .action = print_ready_policy};
}

}  // namespace cofferdam::cli
