// [[rules]], [policy], [approvals], [planner] and [mcp.NAME].
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "authority/approvals/approvals.hpp"
#include "authority/planner/model.hpp"
#include "base/json/fields.hpp"
#include "base/json/json.hpp"
#include "config/origin.hpp"
#include "policy/authoring/ready.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::authority {
struct Options;
}

namespace cofferdam::config {

struct SecretsSection;

/// An MCP server with a sandbox of its own.
struct ToolServer {
  std::string name;
  std::vector<std::string> command;               ///< Empty if there is a `url`.
  std::string url;                                ///< A remote server, which a bridge in the sandbox calls.
  std::string prefix;                             ///< Rules know its tools as PREFIX + name.
  std::vector<std::string> trusted;               ///< Globs for the tools whose results are trusted.
  Json sandbox;                                   ///< The config document of its sandbox.
  Json approved;                                  ///< Its `Config::approved`.
  std::shared_ptr<const SecretsSection> secrets;  ///< Its own, whose sources the agent must not see.
};

struct ToolsSection {
  /// [[rules]] and those of `policy.file`, beneath `policy.organisation`.
  policy::Policy policy;
  std::optional<policy::Policy> approved;  ///< See `authority::Options`.
  bool ready_provenance = false;
  policy::ToolWords tool_words;
  bool claude_code_hook = false;
  bool task_from_prompt = false;
  std::vector<std::string> trusted;  ///< Globs for the agent's built-in tools whose results are trusted.
  authority::ApprovalOptions approvals;
  std::optional<authority::ModelOptions> planner;
  std::vector<ToolServer> servers;
};

Result<ToolsSection> read_tools_section(Fields& top, Origin& origin);

/// `policy` with the rules of the file at `path` too. Errors name the file and the line.
Result<policy::Policy> with_policy_file(const policy::Policy& policy, const std::string& path);
/// `policy` beneath the rules of the file at `path`.
Result<policy::Policy> under_organisation_file(const policy::Policy& policy, const std::string& path);
/// The options of a tainted, unattended run of `task`. `command` is the agent's, as the user gave it.
Result<authority::Options> authority_options(const ToolsSection& section, const std::string& task,
                                             const Environment& host,
                                             const std::vector<std::string>& command = {});

}  // namespace cofferdam::config
