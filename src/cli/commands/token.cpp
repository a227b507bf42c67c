// `cofferdam token`.
#include "base/console/console.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/numbers.hpp"
#include "service/access/tokens.hpp"

namespace cofferdam::cli {
namespace {

Result<int> create_api_token(const Arguments& arguments, const Environment& host) {
  service::Identity identity{.user = *arguments.get("USER")};
  for (const std::string& name : arguments.all("--role"))
    identity.roles.insert(TRY(service::parse_role(name)));
  if (identity.roles.empty()) identity.roles = {service::Role::user};
  if (arguments.get("--expires") != "never") {
    identity.expires = now() + TRY(duration_option(arguments, "--expires", std::chrono::days(90)));
  }
  const service::Tokens tokens(host.state);
  const std::string token = TRY(tokens.create(identity));
  const service::TokenRecord record = TRY(tokens.find(sha256_hex(token)));
  if (arguments.has("--json")) {
    print_json(record.to_json().set("token", token));
  } else {
    print_line(token);
    notice(fmt::format("made token {} for {}; it is not stored, so keep it now", record.id(), identity.user));
  }
  return exit_yes;
}

Result<int> list_api_tokens(const Arguments& arguments, const Environment& host) {
  const std::vector<service::TokenRecord> records = TRY(service::Tokens(host.state).list());
  if (records.empty()) notice("there are no tokens; `cofferdam token create USER` makes one");
  for (const service::TokenRecord& record : records) {
    const Json value = record.to_json();
    if (arguments.has("--json")) {
      print_json(value);
      continue;
    }
    const std::optional<Time>& expires = record.identity.expires;
    const std::string end =
        !expires ? "never expires" : (*expires > now() ? "expires " : "expired ") + format_time(*expires);
    print_line(fmt::format("{}  {:<20} {:<18} {}", record.id(), record.identity.user,
                           join(value["roles"].texts(), ","), end));
  }
  return exit_yes;
}

Result<int> revoke_api_token(const Arguments& arguments, const Environment& host) {
  const service::TokenRecord record = TRY(service::Tokens(host.state).revoke(*arguments.get("ID")));
  notice(fmt::format("revoked token {} of {}", record.id(), record.identity.user));
  return exit_yes;
}

}  // namespace

Command token_command() {
  return {
      .name = "token",
      .summary = "Manage the API tokens of `serve`",
      .example = "cofferdam token create alice",
      .subcommands = {
          {.name = "create",
           .summary = "Make a token and print it, once",
           .example = "cofferdam token create dana --role approver --expires 30d",
           .parameters = {{"USER", "Whose sandboxes it reaches", "", Arity::required},
                          {"--role", "user (the default), approver, operator or monitor", "ROLE", Arity::any},
                          {"--expires", "After how long, or `never`; by default 90d", "TIME"},
                          {"--json", "Print {id, user, roles, expires, created, token}"}},
           .action = create_api_token},
          {.name = "list",
           .summary = "List the tokens by their ids",
           .example = "cofferdam token list",
           .parameters = {{"--json", "Print JSON Lines"}},
           .action = list_api_tokens},
          {.name = "revoke",
           .summary = "End a token, and the console sessions that it opened, at once",
           .example = "cofferdam token revoke 3f9a0c71d2be",
           .parameters = {{"ID", "As `token list` shows it", "", Arity::required}},
           .action = revoke_api_token}}};
}

}  // namespace cofferdam::cli
