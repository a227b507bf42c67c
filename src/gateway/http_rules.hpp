// What Streamable HTTP asks of a request's headers.
#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/http_headers.hpp"
#include "base/http_server.hpp"
#include "gateway/message.hpp"

namespace cofferdam::gateway {

inline constexpr const char* session_header = "Mcp-Session-Id";
inline constexpr const char* revision_header = "MCP-Protocol-Version";

/// Sets the headers that repeat a stateless message's revision, method and name.
void mirror_in_headers(const RpcMessage& message, HttpHeaders& headers);
/// Such headers must agree with the body, and a stateless request must have them.
Status check_mirrored_headers(const RpcMessage& message, const HttpHeaders& headers);

/// Refuses a request that is not addressed to loopback, comes from a foreign web page, lacks `token`, or has
/// a body that is not plain JSON. An empty `token` is for a listener that only one sandbox can reach.
std::optional<HttpResponse> screen_request(const HttpRequest& request, const std::string& token);

/// A status with a JSON-RPC error as its body.
HttpResponse rpc_refusal(int status, std::string_view cause);

}  // namespace cofferdam::gateway
