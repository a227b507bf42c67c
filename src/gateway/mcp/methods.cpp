#include "gateway/mcp/methods.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text/text.hpp"
#include "policy/routes/route.hpp"
#include "policy/shell/parts.hpp"

namespace cofferdam::gateway {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_judged_method(std::string_view method, Side sender) {
  if (sender == Side::client) return is_among(method, {"tools/call", "resources/read", "prompts/get"});
  return is_among(method, {"sampling/createMessage", "elicitation/create"});
}

bool is_passed_request(std::string_view method, Side sender) {
  if (is_among(method, {"ping", "tasks/get", "tasks/result", "tasks/list", "tasks/cancel"})) return true;
  if (sender == Side::server) return method == "roots/list";
  return is_among(method,
                  {"initialize", "server/discover", "tools/list", "prompts/list", "resources/list",
                   "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
                   "subscriptions/listen", "completion/complete", "logging/setLevel", "tasks/update"});
}

bool is_passed_notification(std::string_view method, Side sender) {
  constexpr std::string_view family = "notifications/";
  if (!method.starts_with(family)) return false;
  const std::string_view name = method.substr(family.size());
  if (is_among(name, {"cancelled", "progress", "tasks/status"})) return true;
  if (sender == Side::client) return is_among(name, {"initialized", "roots/list_changed"});
  return is_among(name, {"message", "tools/list_changed", "prompts/list_changed", "resources/list_changed",
                         "resources/updated", "elicitation/complete", "subscriptions/acknowledged", "tasks"});
}

// These carry the protocol's own state, and say nothing about what is asked for.
bool is_plumbing(std::string_view key) {
  return is_among(key, {"_meta", "task", "inputResponses", "requestState"});
}

Status check_parameters(const Json& params, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : params.members()) {
    if (!is_plumbing(key) && !is_among(key, known)) {
      return bad_input("`{}` is not a parameter of this method", printable(key, 64));
    }
  }
  if (!params[*known.begin()].is_string()) return bad_input("`{}` must be a string", *known.begin());
  if (!params["arguments"].is_object() && !params["arguments"].is_null()) {
    return bad_input("`arguments` must be an object, not {}", params["arguments"].type_name());
  }
  return {};
}

}  // namespace

bool is_known_revision(std::string_view revision) {
  return is_among(revision,
                  {"2024-11-05", "2025-03-26", "2025-06-18", handshake_revision, stateless_revision});
}

Treatment treatment_of(std::string_view method, RpcMessage::Kind kind, Side sender) {
  if (kind == RpcMessage::Kind::notification) {
    return is_passed_notification(method, sender) ? Treatment::passed : Treatment::refused;
  }
  if (is_judged_method(method, sender)) return Treatment::judged;
  return is_passed_request(method, sender) ? Treatment::passed : Treatment::refused;
}

std::string unknown_method(std::string_view method) {
  return fmt::format("`{}` is not a method that the gateway lets through", printable(method, 64));
}

bool is_acceptable_tool_name(std::string_view name) {
  namespace route = policy::route_call;
  return !name.empty() && name.size() <= max_tool_name_size && printable(name) == name &&
         trim(name) == name && !is_judged_method(name, Side::client) &&
         !is_judged_method(name, Side::server) && name != foreign_task_call &&
         !is_among(name, {route::request, route::fetch, route::push, route::field, route::connect});
}

Result<policy::Call> call_of(std::string_view method, const Json& params) {
  if (method == "tools/call") {
    TRY(check_parameters(params, {"name", "arguments"}));
    const std::string& name = params["name"].text();
    if (!is_acceptable_tool_name(name)) return bad_input("`{}` cannot be a tool's name", printable(name, 64));
    if (params["arguments"].find(policy::parts_argument) != nullptr)
      return bad_input("`{}` cannot be an argument's name", policy::parts_argument);
    return policy::Call{name, params["arguments"].is_null() ? Json::object() : params["arguments"]};
  }
  if (method == "resources/read") TRY(check_parameters(params, {"uri"}));
  if (method == "prompts/get") TRY(check_parameters(params, {"name", "arguments"}));
  policy::Call call{std::string(method), Json::object()};
  for (const Json::Member& member : params.members()) {
    if (!is_plumbing(member.first)) call.arguments.members().push_back(member);
  }
  return call;
}

Json make_denial(const Json& id, std::string_view method, std::string_view reason) {
  const std::string text = fmt::format("Cofferdam denied this call: {}", reason);
  if (method != "tools/call") return make_error(id, RpcCode::denied, text);
  const Json content = Json::array({Json::object({{"type", "text"}, {"text", text}})});
  return make_result(id, Json::object({{"resultType", "complete"}, {"content", content}, {"isError", true}}));
}

Json content_of(const Json& result) {
  Json content = Json::array();
  const auto add_text = [&content](const Json& block) {
    for (const Json* holder : {&block, &block["resource"], &block["content"]}) {
      if ((*holder)["text"].is_string()) content.push((*holder)["text"]);
    }
  };
  for (const char* list : {"content", "contents", "messages"}) {
    for (const Json& block : result[list].items()) add_text(block);
  }
  if (const Json* structured = result.find("structuredContent")) content.push(*structured);
  return content;
}

}  // namespace cofferdam::gateway
