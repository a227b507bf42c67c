// Rules that are made from, or checked against, the tools themselves. A tool is a JSON object as MCP lists
// it:
// `{name, description, inputSchema, annotations}`.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {

/// The tools of a bare list, of `{"tools": [...]}` or of a whole `tools/list` response.
Result<std::vector<Json>> read_tools(const Json& document);

/// The narrowest rules that allow all of `calls`, as a document.
Json learn_policy(const std::vector<Call>& calls);

struct Finding {
  enum class Level { warning, error };
  Level level = Level::warning;
  std::string rule;
  std::uint32_t line = 0;
  std::string message;

  [[nodiscard]] Json to_json() const;
};

/// Likely mistakes. With `tools`, a rule that names an argument which its tool lacks is an error.
std::vector<Finding> lint(const Policy& policy, const std::vector<Json>& tools = {});
/// The first error that `lint` finds, as bad input. Rules for tools that are not among `tools` pass.
Status check_against_tools(const Policy& policy, const std::vector<Json>& tools);

/// A rule as it is written, in plain words: "allow send_email if `to` matches `*@corp.test`".
std::string describe_rule(const Json& rule);

}  // namespace cofferdam::policy
