#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "policy/import/import.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::cli {
namespace {

Result<int> import_policy(const Arguments& arguments, const Environment& host) {
  const std::string path = *arguments.get("FILE");
  const Json document = TRY(load_document(path));
  const std::string format =
      arguments.get("--from").value_or(policy::looks_like_claude_code(document) ? "claude-code" : "progent");
  if (format != "claude-code" && format != "progent") {
    return bad_input("--from takes progent or claude-code, not `{}`", printable(format, 40));
  }
  // In a project's settings, "/x" starts at the project. In the user's own it starts at `~/.claude`.
  std::string folder = parent_path(host.resolve(path, host.directory));
  if (file_name(folder) == ".claude" && parent_path(folder) != host.home) folder = parent_path(folder);
  const policy::PathBases bases{folder, host.home, host.directory};
  const auto imported =
      format == "progent" ? policy::import_progent(document) : policy::import_claude_code(document, bases);
  if (!imported) return Failure(imported.error().in_file(path));

  const Json result = TRY(policy::Policy::from_rules(imported->rules.items())).to_json();
  print_line(arguments.has("--json") ? result.dump() : result.pretty());
  for (const std::string& loss : imported->not_carried) notice("not carried over: " + loss);
  return exit_yes;
}

}  // namespace

Command policy_import_command() {
  return {.name = "policy import",
          .summary = "Turn a Progent policy or Claude Code's permissions into a policy",
          .example = "cofferdam policy import .claude/settings.json > policy.json",
          .parameters = {{"FILE", "The other tool's file", "", Arity::required},
                         {"--from", "progent or claude-code; by default the file's shape tells", "FORMAT"},
                         {"--json", "Print the policy on one line"}},
          .action = import_policy};
}

}  // namespace cofferdam::cli
