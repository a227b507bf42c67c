// MCP's methods, and the call that the policy is asked about for each one that it judges.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "gateway/mcp/message.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::gateway {

inline constexpr std::string_view handshake_revision = "2025-11-25";
inline constexpr std::string_view stateless_revision = "2026-07-28";
bool is_known_revision(std::string_view revision);

/// The call that rules see for the result of a task which no call of this run began.
inline constexpr std::string_view foreign_task_call = "tasks/result";

inline constexpr std::size_t max_tool_name_size = 256;

enum class Treatment : std::uint8_t { refused, passed, judged };
/// A method that is not known, or comes in the wrong form or from the wrong side, is refused.
Treatment treatment_of(std::string_view method, RpcMessage::Kind kind, Side sender);

/// The reason for refusing one.
std::string unknown_method(std::string_view method);

/// A tool's call has the tool's name, and any other the method's. Parameters that the revisions do not define
/// are bad input, since the policy would not see them.
Result<policy::Call> call_of(std::string_view method, const Json& params);
/// Whether a tool may have this name: it must not pass for a method, or for the broker's traffic.
bool is_acceptable_tool_name(std::string_view name);

/// The response to a request that was denied. For a tool it is a result, which the model gets to read.
Json make_denial(const Json& id, std::string_view method, std::string_view reason);

/// What a result says, without MCP's wrapping: its texts and its structured content.
Json content_of(const Json& result);

}  // namespace cofferdam::gateway
