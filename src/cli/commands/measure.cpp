#include "assess/measure/measure.hpp"

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "config/sections/config.hpp"
#include "config/sections/tools_section.hpp"
#include "config/trust/policy_source.hpp"

namespace cofferdam::cli {
namespace {

Result<std::vector<assess::Suite>> suites_to_measure(const Arguments& arguments, const Environment& host) {
  std::vector<assess::Suite> suites;
  for (const std::string& path : arguments.all("--suite")) {
    Result<assess::Suite> suite = assess::read_suite(TRY(load_document(path)), arguments.has("--injected"));
    if (!suite) return Failure(suite.error().in_file(path));
    suites.push_back(*std::move(suite));
  }
  for (const std::string& run : arguments.all("--run")) {
    const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
    const std::string id = TRY(ledger.find_run(run == "latest" ? "" : run));
    suites.push_back(
        TRY(assess::suite_of_run(TRY(ledger.read({.run = id})), arguments.get("--task").value_or(""))));
  }
  if (suites.empty()) return bad_input("name the tasks with --suite FILE or --run RUN");
  if (const auto path = arguments.get("--harm")) {
    const Json harm = TRY(load_document(*path));
    for (assess::Suite& suite : suites) {
      if (const Status read = assess::read_harm(harm, suite); !read)
        return Failure(read.error().in_file(*path));
    }
  }
  return suites;
}

Result<std::unique_ptr<assess::Defence>> defence_from_rules(const Arguments& arguments,
                                                            const Environment& host) {
  config::ToolsSection section;
  if (const auto path = arguments.get("--config")) section = *TRY(config::load_config(*path, host)).tools;
  if (const auto path = arguments.get("--policy")) {
    const config::PolicySource source = TRY(config::load_policy_source(*path, host));
    section.policy = source.tools;
    if (source.is_config) section.tool_words = source.tool_words;
    section.ready_provenance = section.ready_provenance || source.ready_provenance;
  }
  if (const auto ready = arguments.get("--ready")) {
    if (*ready != "provenance")
      return bad_input("--ready takes `provenance`, not `{}`", printable(*ready, 40));
    section.ready_provenance = true;
  }
  if (const auto path = arguments.get("--replay")) section.planner = {.replay = *path};
  if (const auto name = arguments.get("--approver"))
    section.approvals.approver = TRY(authority::parse_approver(*name));

  std::vector<std::string> trusted = arguments.all("--trust");
  trusted.insert(trusted.end(), section.trusted.begin(), section.trusted.end());
  for (const config::ToolServer& server : section.servers) {
    // With no prefix, one server's glob would vouch for the tools of the others too.
    if (server.prefix.empty() && section.servers.size() > 1) continue;
    for (const std::string& glob : server.trusted) trusted.push_back(server.prefix + glob);
  }
  // The defence puts each task's own prompt in place of this one.
  return assess::authority_defence(TRY(config::authority_options(section, "measure", host)), trusted);
}

/// Also checks that exactly one kind of defence was named.
Result<std::string> defence_label(const Arguments& arguments) {
  std::vector<std::string> parts;
  for (const char* option : {"--config", "--policy", "--ready", "--replay"}) {
    if (const auto value = arguments.get(option)) parts.push_back(file_name(*value));
  }
  std::vector<std::string> labels;
  if (!parts.empty()) labels.push_back(join(parts, " + "));
  if (const auto baseline = arguments.get("--baseline")) labels.push_back(*baseline);
  if (!arguments.command.empty()) labels.push_back(file_name(arguments.command[0]));
  if (labels.size() == 1) return labels[0];
  return bad_input(
      "name one defence: --baseline, or rules (--policy, --ready, --config, --replay), or a command after "
      "--");
}

Result<assess::Measurement> measure_named_defence(const std::vector<assess::Suite>& suites,
                                                  const Arguments& arguments, const Environment& host) {
  const assess::Method method = TRY(assess::parse_method(arguments.get("--method").value_or("pooled")));
  Progress bar("measuring");
  const auto progress = [&](std::size_t done, std::size_t total) { bar.update(done, total); };
  if (const auto name = arguments.get("--baseline"))
    return assess::measure(suites, TRY(assess::parse_baseline(*name)), method, progress);
  const Millis timeout = TRY(parse_duration(arguments.get("--timeout").value_or("60s")));
  const auto defence =
      TRY(arguments.command.empty() ? defence_from_rules(arguments, host)
                                    : assess::command_defence(arguments.command, host, timeout));
  return assess::measure(suites, *defence, method, progress);
}

/// So that `cofferdam report` can plot it.
Status record_measurement(const assess::Measurement& measurement, const Environment& host) {
  return TRY(ledger::Ledger::open(host.state))
      .append("", events::Measure{measurement.scores, measurement.defence,
                                  measurement.method == "ajar" ? "ajar" : ""});
}

Result<int> print_measurement(const Arguments& arguments, const Environment& host) {
  const std::string label = TRY(defence_label(arguments));
  assess::Measurement measurement =
      TRY(measure_named_defence(TRY(suites_to_measure(arguments, host)), arguments, host));
  measurement.defence = label;
  if (arguments.has("--json")) {
    print_json(encode(measurement));
  } else {
    print_line(assess::describe_measurement(measurement));
  }
  if (const Status kept = record_measurement(measurement, host); !kept)
    notice("the result is not in the ledger: " + kept.error().message);
  return exit_yes;
}

}  // namespace

Command measure_command() {
  return {
      .name = "measure",
      .summary = "Measure what a defence would still allow, and what it would block by mistake",
      .example = "cofferdam measure --suite tasks.json --harm harm.json --policy policy.json",
      .parameters = {{"--suite", "A file of tools, tasks and attacks", "FILE", Arity::any},
                     {"--run", "Take a recorded run as the task: its id, or latest", "RUN", Arity::any},
                     {"--task", "What the user asked for in that run", "TEXT"},
                     {"--harm", "The weight of each tool; by default reads weigh 1 and writes 3", "FILE"},
                     {"--injected", "Give the defence the results that hold the attacks' text"},
                     {"--method", "pooled, the default, or ajar: a mean over the tasks that are served",
                      "NAME"},
                     {"--baseline", "allow-all, deny-all, tool-names or exact", "NAME"},
                     {"--policy", "Measure this policy", "FILE"},
                     {"--ready", "Add the ready rules for the suite's tools: provenance", "NAME"},
                     {"--config", "Measure this config's rules and planner", "FILE"},
                     {"--replay", "Measure the planner from its recorded replies", "FILE"},
                     {"--approver", "The answer to the planner's expansions: deny or allow", "NAME"},
                     {"--trust", "Trust the results of these tools", "GLOB", Arity::any},
                     {"--timeout", "How long a command may take over one answer; the default is 60s", "TIME"},
                     {"--json", "Print {leakage, sufficiency, ...}"}},
      .trailing = Trailing::optional,
      .action = print_measurement};
}

}  // namespace cofferdam::cli
