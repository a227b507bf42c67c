// The options that several `policy` commands share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "config/trust/policy_source.hpp"
#include "policy/conditions/provenance.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::cli {

Parameter organisation_parameter();
/// The file that `parameter` names, beneath `--organisation` if that is given.
Result<config::PolicySource> load_policy_argument(const Arguments& arguments, std::string_view parameter,
                                                  const Environment& host);

/// `parameters`, and then those that describe a run.
std::vector<Parameter> with_run_parameters(std::vector<Parameter> parameters);

/// The run that those describe.
struct SupposedRun {
  explicit SupposedRun(const Arguments& arguments);
  [[nodiscard]] policy::Facts facts() const { return {tainted, &provenance, &uses}; }

  bool tainted;
  policy::Provenance provenance;
  policy::UseCounts uses;
};

Result<std::vector<policy::Call>> load_calls(const std::string& path);
Result<std::vector<Json>> load_tools(const std::string& path);

/// "deny send_email (rules[2]): the reason".
std::string describe_decision(const policy::Call& call, const policy::Decision& decision);

}  // namespace cofferdam::cli
