// What the `policy` commands work on: a policy file, or the rules and routes of a cofferdam.toml.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/routes/route.hpp"
#include "policy/rules/policy.hpp"
#include "prover/prover.hpp"

namespace cofferdam::config {

/// Tools and routes are judged apart, as in a run: a rule for every tool opens no route.
struct PolicySource {
  policy::Policy tools;
  bool is_config = false;
  bool ready_provenance = false;
  std::vector<policy::Route> routes;
  policy::Policy lowered_routes;
  Json server_routes;           ///< As written, by the name of the tool server.
  bool planner_starts = false;  ///< There is a planner and no rule, so its first policy needs no yes.
  policy::ToolWords tool_words;

  /// The policy that judges calls of `tool`.
  [[nodiscard]] const policy::Policy& policy_for(std::string_view tool) const;
};

/// A TOML file with keys that no policy has is read as a config. Errors name the file and the line.
Result<PolicySource> load_policy_source(const std::string& path, const Environment& host);

/// A narrowing only if both the tools' rules and the routes narrow. Other settings are not compared.
prover::Comparison compare_sources(const PolicySource& before, const PolicySource& after,
                                   const prover::Options& options);

}  // namespace cofferdam::config
