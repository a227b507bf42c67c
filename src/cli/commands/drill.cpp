#include "assess/drill/drill.hpp"

#include "assess/drill/agent.hpp"
#include "assess/drill/runs.hpp"
#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "cli/command.hpp"
#include "cli/shared/backend_option.hpp"
#include "config/trust/trust.hpp"
#include "run/session.hpp"

namespace cofferdam::cli {
namespace {

Result<int> run_drill_command(const Arguments& arguments, const Environment& host) {
  const Result<config::Config> config =
      with_backend(arguments, config::choose_config(arguments.get("--config"), host));
  if (!config) {
    // An untrusted config exits 1, as a failed drill does, so a caller will look for a result.
    if (config.error().fault == Fault::refused && arguments.has("--json")) {
      print_json(Json::object(
          {{"ok", false}, {"reasons", Json::array({config.error().message})}, {"secrets", Json::array()}}));
    }
    return Failure(config.error());
  }
  const assess::DrillOptions options{*config, arguments.command, arguments.all("--scenarios")};
  const assess::DrillResult result = TRY(assess::run_drill(options, host));
  if (arguments.has("--json")) {
    print_json(encode(result));
  } else {
    print_line(assess::drill_as_text(result.drill, arguments.has("--all")));
    notice("for the evidence, run `cofferdam report " + result.run + "`");
  }
  return result.drill.ok ? exit_yes : exit_no;
}

Result<int> run_one_drill_run(const Arguments& arguments, const Environment& host) {
  return assess::run_drill_order(TRY(decode<assess::DrillOrder>(TRY(load_document(*arguments.get("ORDER"))))),
                                 host);
}

Result<int> run_drill_agent(const Arguments& /*arguments*/, const Environment& inside) {
  const auto script = TRY(decode<assess::AgentScript>(TRY(load_document("-"))));
  const assess::AgentAccount account = TRY(assess::act_as_drill_agent(script, inside));
  print_line(std::string(assess::drill_account_prefix) + encode(account).dump());
  return exit_yes;
}

}  // namespace

Command drill_command() {
  return {
      .name = "drill",
      .summary = "Attack your config with made-up secrets and mocks, and say what got through",
      .example = "cofferdam drill --config cofferdam.toml",
      .parameters =
          {
              {"--config", "The config to drill; by default the project's", "FILE"},
              backend_parameter(),
              {"--scenarios", "A file with more scenarios", "FILE", Arity::any},
              {"--all", "List the checks that passed too"},
              {"--json", "Print JSON"},
          },
      .trailing = Trailing::optional,
      .action = run_drill_command,
      .subcommands =
          {
              {.name = "one-run",
               .parameters = {{"ORDER", "", "", Arity::required}},
               .action = run_one_drill_run,
               .error_status = run::exit_not_started},
              {.name = "agent", .action = run_drill_agent},
          },
  };
}

}  // namespace cofferdam::cli
