// What Streamable HTTP asks of a request's headers.
#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"
#include "gateway/mcp/message.hpp"
#include "net/http/headers.hpp"
#include "net/http/server.hpp"

namespace cofferdam::gateway {

inline constexpr const char* session_header = "Mcp-Session-Id";
inline constexpr const char* revision_header = "MCP-Protocol-Version";

/// Sets the headers that repeat a stateless message's revision, method and name.
void mirror_in_headers(const RpcMessage& message, net::HttpHeaders& headers);
/// Such headers must agree with the body, and a stateless request must have them.
Status check_mirrored_headers(const RpcMessage& message, const net::HttpHeaders& headers);

/// Refuses a request that is not addressed to loopback, comes from a foreign web page, lacks `token`, or has
/// a body that is not plain JSON. An empty `token` is for a listener that only one sandbox can reach.
std::optional<net::HttpResponse> screen_request(const net::HttpRequest& request, const std::string& token);

/// A status with a JSON-RPC error as its body.
net::HttpResponse rpc_refusal(int status, std::string_view cause);

}  // namespace cofferdam::gateway
