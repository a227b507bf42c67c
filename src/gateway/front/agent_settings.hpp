// The settings that lead agents to the gateway and the hook.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::gateway {

/// Lists the servers in the format of `.mcp.json`, for clients that have no file below.
inline constexpr const char* mcp_settings_path = "/etc/cofferdam/mcp.json";
inline constexpr const char* claude_managed_settings_path = "/etc/claude-code/managed-settings.json";

/// The settings of Claude Code, Codex and Gemini CLI. Each server is at `base_url`/NAME, and a call may take
/// `timeout`.
std::vector<sandbox::File> mcp_settings(const std::string& base_url, const std::vector<std::string>& servers,
                                        Millis timeout, const std::string& home);

/// Claude Code's `settings` without any hook of ours. All else is kept.
Result<Json> without_hook(Json settings);
/// The same with `command`, which must be `PROGRAM hook claude-code ...`, as a hook that blocks if it fails.
Result<Json> with_hook(Json settings, const std::vector<std::string>& command, Millis timeout,
                       bool for_prompts = false);

/// Edits a settings file in place, or makes it. An empty `command` removes the hook. False if nothing
/// changed.
Result<bool> install_hook(const std::string& path, const std::vector<std::string>& command, Millis timeout);

}  // namespace cofferdam::gateway
