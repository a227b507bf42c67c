#include "gateway/mcp/http_rules.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gateway/mcp/methods.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gateway {
namespace {

constexpr std::string_view encoded_header_start = "=?base64?";
constexpr std::string_view encoded_header_end = "?=";

std::string encode_header_value(const std::string& value) {
  const bool plain =
      std::all_of(value.begin(), value.end(), [](char byte) { return byte >= ' ' && byte <= '~'; });
  if (plain && trim(value) == value && !value.starts_with(encoded_header_start)) return value;
  return fmt::format("{}{}{}", encoded_header_start, to_base64(value), encoded_header_end);
}

std::optional<std::string> decode_header_value(std::string_view value) {
  if (!value.starts_with(encoded_header_start)) return std::string(value);
  value.remove_prefix(encoded_header_start.size());
  if (!value.ends_with(encoded_header_end)) return std::nullopt;
  value.remove_suffix(encoded_header_end.size());
  return from_base64(value);
}

const std::string& mirrored_name(const RpcMessage& message) {
  if (message.method().starts_with("tasks/")) return message.params()["taskId"].text();
  return message.params()[message.method() == "resources/read" ? "uri" : "name"].text();
}

Status check_mirror(const net::HttpHeaders& headers, std::string_view name, const std::string& value,
                    bool required) {
  const std::optional<std::string> sent = headers.get(name);
  if (!sent && required && !value.empty()) return bad_input("the header {} is missing", name);
  if (sent && (headers.count(name) > 1 || decode_header_value(*sent) != value)) {
    return bad_input("the header {} does not match the body", name);
  }
  return {};
}

bool names_loopback(const std::string& url) {
  const Result<net::Url> parsed = net::Url::parse(url);
  return parsed && net::is_loopback_host(parsed->server.host);
}

}  // namespace

void mirror_in_headers(const RpcMessage& message, net::HttpHeaders& headers) {
  if (message.revision().empty()) return;
  headers.set(revision_header, message.revision()).set("Mcp-Method", message.method());
  if (!mirrored_name(message).empty()) headers.set("Mcp-Name", encode_header_value(mirrored_name(message)));
}

Status check_mirrored_headers(const RpcMessage& message, const net::HttpHeaders& headers) {
  const bool stateless = !message.revision().empty() || headers.get(revision_header) == stateless_revision;
  const bool required = stateless && message.kind == RpcMessage::Kind::request;
  if (!message.revision().empty()) TRY(check_mirror(headers, revision_header, message.revision(), required));
  TRY(check_mirror(headers, "Mcp-Method", message.method(), required));
  return check_mirror(headers, "Mcp-Name", mirrored_name(message), required);
}

net::HttpResponse rpc_refusal(int status, std::string_view cause) {
  return net::HttpResponse::json(status, make_error(Json(), RpcCode::invalid_request, cause));
}

std::optional<net::HttpResponse> screen_request(const net::HttpRequest& request, const std::string& token) {
  const net::HttpHeaders& headers = request.headers;
  for (const char* name :
       {"Host", "Origin", "Authorization", "Content-Type", session_header, revision_header}) {
    if (headers.count(name) > 1) return rpc_refusal(400, fmt::format("the header {} is repeated", name));
  }
  // A web page reaches loopback under its own name by rebinding that name.
  if (!names_loopback("http://" + headers.get("Host").value_or("") + "/")) {
    return rpc_refusal(403, "the Host header must name loopback");
  }
  if (const std::optional<std::string> origin = headers.get("Origin"); origin && !names_loopback(*origin)) {
    return rpc_refusal(403, "requests from this Origin are not accepted");
  }
  if (!token.empty() && !equal_in_constant_time(headers.bearer_token().value_or(""), token)) {
    net::HttpResponse refusal = rpc_refusal(401, "send the gateway's token as `Authorization: Bearer TOKEN`");
    refusal.headers.set("WWW-Authenticate", "Bearer");
    return refusal;
  }
  if (request.method == "POST" &&
      (headers.media_type() != "application/json" || headers.get("Content-Encoding"))) {
    return rpc_refusal(415, "the body must be application/json, and not compressed");
  }
  return std::nullopt;
}

}  // namespace cofferdam::gateway
