// JSON-RPC messages as MCP uses them. A message is parsed once, and what goes on is that value written out
// again, never the bytes that came in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>

#include <array>
#include "base/json/json.hpp"

namespace cofferdam::gateway {

inline constexpr std::size_t max_message_size = std::size_t{16} << 20;
inline constexpr std::size_t max_id_size = 256;

enum class RpcCode : int {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  denied = -32003,
  header_mismatch = -32020,
};

enum class Side : std::uint8_t { client, server };
constexpr auto enum_names(Side /*unused*/) {
  return std::to_array<std::string_view>({"client", "server"});
}

struct RpcMessage {
  enum class Kind : std::uint8_t { request, notification, response };
  Kind kind = Kind::request;
  Json body;

  [[nodiscard]] const Json& id() const { return body["id"]; }
  [[nodiscard]] const std::string& method() const { return body["method"].text(); }
  [[nodiscard]] const Json& params() const { return body["params"]; }
  /// The revision that a message names in `_meta`; empty for revisions with a handshake.
  [[nodiscard]] const std::string& revision() const;
};

/// The error is the response that tells the sender what is wrong.
std::expected<RpcMessage, Json> parse_message(std::string_view text, Side sender);

RpcMessage make_request(Json id, std::string_view method, Json params);
RpcMessage make_notification(std::string_view method, Json params = {});
Json make_result(const Json& id, Json result);
Json make_error(const Json& id, RpcCode code, std::string_view message);
/// The answer to a message past `max_message_size`.
Json make_oversize_error();

/// Equal for all ids that some peer takes for one: 1, 1.0 and "1", or big integers that round alike.
std::string id_key(const Json& id);

}  // namespace cofferdam::gateway
