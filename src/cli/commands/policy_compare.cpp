#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/shared/policy_inputs.hpp"

namespace cofferdam::cli {
namespace {

std::string describe_comparison(const prover::Comparison& comparison) {
  if (comparison.witness) return "expansion: " + comparison.witness->describe();
  if (comparison.verdict == prover::Verdict::narrowing)
    return "narrowing: the new policy grants nothing that the old does not";
  return "unknown, which counts as an expansion: " + comparison.reason;
}

Result<int> compare_policies(const Arguments& arguments, const Environment& host) {
  prover::Options options;
  if (const auto timeout = arguments.get("--timeout")) options.timeout = TRY(parse_duration(*timeout));
  const config::PolicySource before = TRY(load_policy_argument(arguments, "OLD", host));
  const config::PolicySource after = TRY(load_policy_argument(arguments, "NEW", host));
  if (after.is_config)
    notice("only rules and routes are compared; `cofferdam trust` shows what else a config changes");

  const prover::Comparison comparison = config::compare_sources(before, after, options);
  if (arguments.has("--json")) {
    print_json(comparison.to_json());
  } else {
    print_line(describe_comparison(comparison));
  }
  if (comparison.verdict == prover::Verdict::unknown) return exit_no_answer;
  return comparison.verdict == prover::Verdict::narrowing ? exit_yes : exit_no;
}

}  // namespace

Command policy_compare_command() {
  return {.name = "policy compare",
          .summary = "Prove that a policy grants no more than another, or show a call that it adds",
          .example = "cofferdam policy compare old.json new.json",
          .parameters = {{"OLD", "A policy in JSON or TOML, or a cofferdam.toml", "", Arity::required},
                         {"NEW", "The same, after the change", "", Arity::required},
                         organisation_parameter(),
                         {"--timeout", "Give up after this long; the default is 10s", "TIME"},
                         {"--json", "Print {verdict, witness}"}},
          .action = compare_policies};
}

}  // namespace cofferdam::cli
