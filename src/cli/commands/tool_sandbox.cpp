// Internal: a run starts this once for each of its MCP servers.
#include "run/tool_keeper.hpp"

#include "cli/command.hpp"

namespace cofferdam::cli {

Command tool_sandbox_command() {
  return {.name = "tool-sandbox", .action = [](const Arguments&, const Environment& host) -> Result<int> {
            TRY(run::keep_tool_sandbox(host));
            return exit_yes;
          }};
}

}  // namespace cofferdam::cli
