#include "base/text/text.hpp"
#include "cli/shared/standalone_options.hpp"

namespace cofferdam::cli {
namespace {

Status read_approver_options(const Arguments& arguments, authority::ApprovalOptions& options) {
  if (const auto name = arguments.get("--approver")) options.approver = TRY(authority::parse_approver(*name));
  if (options.approver == authority::Approver::command && options.command.empty()) {
    return bad_input("the approver's command belongs under [approvals] in a file given with --config");
  }
  if (const auto text = arguments.get("--approval-timeout")) options.timeout = TRY(parse_duration(*text));
  return {};
}

Result<run::GatewayOptions> read_gateway_options(const Arguments& arguments, const Environment& host) {
  run::GatewayOptions options{.command = arguments.command,
                              .url = arguments.get("--url").value_or(""),
                              .name = arguments.get("--name").value_or(""),
                              .token_file = arguments.get("--token-file").value_or("")};
  if (options.command.empty() == options.url.empty()) {
    return bad_input("name one server: either `-- COMMAND...` or --url URL");
  }
  if (const auto address = arguments.get("--listen")) options.listen = TRY(net::HostPort::parse(*address));
  if (!options.listen && !options.token_file.empty()) return bad_input("--token-file needs --listen");
  if (const auto variable = arguments.get("--bearer-env")) {
    if (options.url.empty()) return bad_input("--bearer-env needs --url");
    const net::Url url = TRY(net::Url::parse(options.url));
    if (!url.secure() && !net::is_loopback_host(url.server.host))
      return bad_input("a token is not sent over plain HTTP; give an https URL");
    options.bearer_token = host.get(*variable).value_or("");
    if (options.bearer_token.empty())
      return bad_input("the variable {} is not set", printable(*variable, 64));
  }
  return options;
}

Result<int> serve_mcp(const Arguments& arguments, const Environment& host) {
  run::StandaloneOptions options = TRY(read_standalone_options(arguments, host));
  TRY(read_approver_options(arguments, options.tools.approvals));
  TRY(run::serve_gateway(options, TRY(read_gateway_options(arguments, host)), host));
  return exit_yes;
}

}  // namespace

Command mcp_command() {
  return {.name = "mcp",
          .summary = "Put a policy in front of an MCP server",
          .example = "cofferdam mcp --policy policy.json -- mcp-server-filesystem .",
          .parameters = standalone_parameters(
              {{"--url", "A Streamable HTTP server, in place of a command", "URL"},
               {"--bearer-env", "The variable that holds the token for --url", "NAME"},
               {"--listen", "Serve Streamable HTTP on this loopback address, not stdio", "ADDR"},
               {"--token-file", "The token that clients of --listen must send; made if absent", "FILE"},
               {"--name", "Keep the server's pinned tools under this name, whatever its command", "NAME"},
               {"--approver", "Who answers questions: deny (the default), allow or person", "WHO"},
               {"--approval-timeout", "No answer within this time is a no (5m)", "TIME"}}),
          .trailing = Trailing::optional,
          .action = serve_mcp};
}

}  // namespace cofferdam::cli
