#include "gateway/mcp/message.hpp"

#include "base/text/text.hpp"

namespace cofferdam::gateway {
namespace {

bool is_usable_id(const Json& id) {
  return (id.is_string() || id.is_number()) && id.text().size() + id.number_text().size() <= max_id_size;
}

// A lenient peer may read "Method" or "paramſ" as the real thing, so no stranger may stand beside them.
Status check_members(const Json& body, bool has_method) {
  for (const auto& [key, value] : body.members()) {
    const bool fitting = has_method ? key == "method" || key == "params" : key == "result" || key == "error";
    if (!fitting && key != "jsonrpc" && key != "id") {
      return bad_input("`{}` does not belong in this message", printable(key, 64));
    }
  }
  return {};
}

Result<RpcMessage::Kind> kind_of_message(const Json& body) {
  if (body.is_array()) return bad_input("batches are not accepted; send each message by itself");
  if (!body.is_object()) return bad_input("a message must be an object, not {}", body.type_name());
  if (body["jsonrpc"].text() != "2.0") return bad_input("`jsonrpc` must be \"2.0\"");
  const Json* method = body.find("method");
  const Json* id = body.find("id");
  TRY(check_members(body, method != nullptr));
  const bool anonymous_error = method == nullptr && body["id"].is_null() && body["error"].is_object();
  if (id != nullptr && !is_usable_id(*id) && !anonymous_error) {
    return bad_input("`id` must be a string or a number, of at most {} bytes", max_id_size);
  }
  if (method == nullptr) {
    const bool one_outcome = (body.find("result") != nullptr) != (body.find("error") != nullptr);
    if (!one_outcome || (id == nullptr && !anonymous_error)) {
      return bad_input("a message needs a `method`, or an `id` with either `result` or `error`");
    }
    return RpcMessage::Kind::response;
  }
  if (!method->is_string()) return bad_input("`method` must be a string");
  if (!body["params"].is_object() && !body["params"].is_null())
    return bad_input("`params` must be an object");
  return id != nullptr ? RpcMessage::Kind::request : RpcMessage::Kind::notification;
}

Json rejection_of(const Json& body, std::string_view cause) {
  // The id of a broken response belongs to the other side's requests.
  const bool is_response = body.find("method") == nullptr && (body.find("result") || body.find("error"));
  return make_error(is_usable_id(body["id"]) && !is_response ? body["id"] : Json(), RpcCode::invalid_request,
                    cause);
}

}  // namespace

const std::string& RpcMessage::revision() const {
  return params()["_meta"]["io.modelcontextprotocol/protocolVersion"].text();
}

std::expected<RpcMessage, Json> parse_message(std::string_view text, Side sender) {
  if (text.size() > max_message_size) return std::unexpected(make_oversize_error());
  // A result may hold keys that differ only in case, as a list of variables does. What gets judged may not.
  Result<Json> body = parse_json(text, {.refuse_case_twins = sender == Side::client});
  if (!body) {
    const Result<Json> lenient = sender == Side::client ? parse_json(text) : body;
    if (lenient) return std::unexpected(rejection_of(*lenient, body.error().message));
    return std::unexpected(make_error(Json(), RpcCode::parse_error, body.error().message));
  }
  const Result<RpcMessage::Kind> kind = kind_of_message(*body);
  if (!kind) return std::unexpected(rejection_of(*body, kind.error().message));
  if (sender == Side::server && *kind == RpcMessage::Kind::request) return parse_message(text, Side::client);
  return RpcMessage{*kind, *std::move(body)};
}

RpcMessage make_request(Json id, std::string_view method, Json params) {
  RpcMessage message = make_notification(method, std::move(params));
  message.kind = RpcMessage::Kind::request;
  message.body.set("id", std::move(id));
  return message;
}

RpcMessage make_notification(std::string_view method, Json params) {
  Json body = Json::object({{"jsonrpc", "2.0"}, {"method", method}});
  if (!params.is_null()) body.set("params", std::move(params));
  return {RpcMessage::Kind::notification, std::move(body)};
}

Json make_result(const Json& id, Json result) {
  Json body = Json::object({{"jsonrpc", "2.0"}, {"id", id}});
  body.set("result", std::move(result));
  return body;
}

Json make_error(const Json& id, RpcCode code, std::string_view message) {
  const Json error = Json::object({{"code", static_cast<int>(code)}, {"message", message}});
  return Json::object({{"jsonrpc", "2.0"}, {"id", id}, {"error", error}});
}

Json make_oversize_error() {
  return make_error(Json(), RpcCode::invalid_request,
                    fmt::format("the message is longer than {}", format_size(max_message_size)));
}

std::string id_key(const Json& id) {
  // Adding zero turns -0 into 0.
  if (id.is_number()) return fmt::format("n{}", id.to_double() + 0.0);
  const Result<Json> spelled = parse_json(id.text());
  return spelled && spelled->is_number() ? id_key(*spelled) : "s" + id.text();
}

}  // namespace cofferdam::gateway
