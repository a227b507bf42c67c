// Claude Code's hook events, which put its built-in tools under the policy. A hook relies on the harness to
// call it and to obey it, so it is no boundary. docs/reference/hooks.md says what follows from that.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "authority/tool_set.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "gateway/guards/services.hpp"
#include "policy/rules/records.hpp"

namespace cofferdam::gateway {

struct HookEvent {
  std::string name;  ///< "PreToolUse".
  std::string session;
  policy::Call call;  ///< Empty unless the event is about a tool.
  Json parts;         ///< See `policy::parts_of`.
  Json response;
  std::string prompt;  ///< Of `UserPromptSubmit`.

  [[nodiscard]] bool is_about_tool() const { return !call.tool.empty(); }
  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("session", session);
    shape.field("call", call);
    shape.field("parts", parts);
    shape.field("response", response);
    shape.sparse("prompt", prompt);
  }
};

/// For a worker.
Result<HookEvent> parse_hook_event(std::string_view text);
/// Has a worker of its own read `input` to its end, and parse it.
Result<HookEvent> read_hook_event(int input);

struct HookOptions {
  authority::ToolSet trusted;
  /// The event comes from inside a sandbox, where anything can forge one. Then an `ask` goes to the run's
  /// approver and not to the harness, and no result vouches for a value.
  bool from_sandbox = false;
  std::vector<std::string> gateway_servers;  ///< Their tools are left to the gateway.
};

/// What to print. JSON null is no objection: saying "allow" would skip the user's own prompt. May wait.
Json answer_hook(const HookEvent& event, const Services& services, const HookOptions& options);

/// The main built-in tools, as MCP would list them.
std::vector<Json> claude_code_tools();

}  // namespace cofferdam::gateway
