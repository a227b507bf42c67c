// Internal: stands in for a remote MCP server inside that server's sandbox, where the broker adds its secret.
#include <unistd.h>

#include "cli/command.hpp"
#include "gateway/front/stdio_front.hpp"

namespace cofferdam::cli {

Command mcp_bridge_command() {
  return {.name = "mcp-bridge",
          .parameters = {{"URL", "The server", "", Arity::required}},
          .action = [](const Arguments& arguments, const Environment& host) -> Result<int> {
            const gateway::Connector connect =
                gateway::http_connector(*arguments.get("URL"), {}, {.variables = host.variables});
            TRY(gateway::bridge(connect, STDIN_FILENO, STDOUT_FILENO));
            return exit_yes;
          }};
}

}  // namespace cofferdam::cli
