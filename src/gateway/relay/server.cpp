// What comes from the server.
#include "base/text/text.hpp"
#include "gateway/mcp/methods.hpp"
#include "gateway/relay/relay.hpp"
#include "gateway/relay/tasks.hpp"

namespace cofferdam::gateway {
namespace {

constexpr const char* subscription_key = "io.modelcontextprotocol/subscriptionId";
constexpr const char* tools_changed_method = "notifications/tools/list_changed";

// Which tools are shown changes with the policy, whatever the server would do.
void promise_list_changes(Json& response) {
  if (!response["result"]["capabilities"]["tools"].is_object()) return;
  response.find("result")->find("capabilities")->find("tools")->set("listChanged", true);
}

}  // namespace

void Relay::from_server(std::optional<std::string_view> text) {
  if (!text) return take_unreadable(make_oversize_error(), true);
  if (trim(*text).empty()) return;
  std::expected<RpcMessage, Json> message = parse_message(*text, Side::server);
  if (!message)
    return take_unreadable(message.error(), text->contains("\"jsonrpc\"") && !text->contains("\"method\""));
  if (message->kind == RpcMessage::Kind::response) return take_response(*std::move(message));
  if (message->kind == RpcMessage::Kind::notification) return take_server_notification(*std::move(message));
  if (!workers_.start([this, request = *std::move(message)] { take_server_request(request); })) {
    checkpoint_.note_refusal(Side::server, "too many of the server's requests are waiting");
  }
}

void Relay::take_unreadable(const Json& rejection, bool might_be_response) {
  const std::string reason = "the server sent a malformed message: " + rejection["error"]["message"].text();
  checkpoint_.note_refusal(Side::server, reason);
  if (!rejection["id"].is_null()) {
    (void)workers_.start(
        [this, rejection] { (void)send_to_server({RpcMessage::Kind::response, rejection}); });
  }
  if (!might_be_response) return;
  // Nobody can tell which request it answered, and that one would wait for ever. Their ids stay reserved.
  const auto could_be_answered = [](const PendingRequest& one) {
    return one.sent && one.request.message.method() != "subscriptions/listen";
  };
  for (const Pending& pending : pending_.select(could_be_answered)) {
    deliver(*pending, make_error(Json(), RpcCode::internal_error, reason));
  }
}

void Relay::deliver(PendingRequest& pending, Json response) {
  lend_to_client(pending, response);
}

void Relay::lend_to_client(PendingRequest& pending, Json& response) {
  if (pending.settled.exchange(true)) return;
  response.set("id", pending.client_id);
  if (!pending.own) {
    checkpoint_.note_seen(response,
                          pending.judged() ? pending.request.call.tool : pending.request.message.method());
  }
  pending.reply(response);
}

void Relay::release(PendingRequest& pending, Json response) {
  if (checkpoint_.release_may_follow(pending.request, response)) lend_to_client(pending, response);
  const std::lock_guard after_the_call(pending.recording);
  checkpoint_.release(pending.request, response);
  deliver(pending, std::move(response));
}

void Relay::take_response(RpcMessage message) {
  const Pending pending = pending_.take_answered(message.id());
  if (!pending) return checkpoint_.note_refusal(Side::server, "a response answers no request");
  Json response = std::move(message.body);
  const std::string& method = pending->request.message.method();
  if (pending->own) return deliver(*pending, std::move(response));

  if (const Status plain = check_spelling(response); !plain) {
    checkpoint_.note_refusal(Side::server, plain.error().message);
    response = make_denial(Json(), method, plain.error().message);
  } else if (pending->judged()) {
    if (!checkpoint_.release_may_wait(response)) return release(*pending, std::move(response));
    if (workers_.start([this, pending, response] { release(*pending, response); })) return;
    response = make_error(Json(), RpcCode::internal_error, "too many results are waiting");
  } else if (method.starts_with("tasks/")) {
    if (workers_.start([this, pending, response] { release_task_response(*pending, response); })) return;
    response = make_error(Json(), RpcCode::internal_error, "too many results are waiting");
  } else if (asks_for_input(response)) {
    response = make_denial(Json(), method, "the server may not ask for input in answer to this method");
  } else if (method == "tools/list") {
    filter_listing(response);
  } else if (method == "initialize" || method == "server/discover") {
    promise_list_changes(response);
    if (method == "initialize") shook_hands_ = true;
  }
  deliver(*pending, std::move(response));
}

void Relay::release_task_response(PendingRequest& pending, Json response) {
  const RpcMessage& request = pending.request.message;
  const std::string& id = request.params()["taskId"].text();
  Json* result = response.find("result");
  bool is_denied = false;
  if (request.method() == "tasks/result" &&
      (result != nullptr || checkpoint_.known_task(id) || asks_for_input(response))) {
    checkpoint_.release_task_result(id, response);
  } else if (result == nullptr) {
    if (asks_for_input(response))
      response =
          make_denial(Json(), request.method(), "the server may not ask for input in answer to this method");
  } else if (request.method() == "tasks/list") {
    if (has_payload(*result)) checkpoint_.screen_task(id, *result);
    if (Json* listed = result->find("tasks")) {
      for (Json& state : listed->items()) checkpoint_.screen_task(std::string(state["taskId"].text()), state);
    }
  } else if (request.method() == "tasks/get" || has_payload(*result)) {
    is_denied = checkpoint_.screen_task(id, *result);
  }
  deliver(pending, std::move(response));
  if (is_denied) cancel_task(id);
}

void Relay::filter_listing(Json& response) {
  Json* result = response.find("result");
  if (result == nullptr) return;
  Result<std::vector<Json>> shown = checkpoint_.learn((*result)["tools"].items());
  if (!shown) {
    response = make_error(Json(), RpcCode::internal_error, shown.error().message);
    return;
  }
  // A lenient client would read "Tools" in place of the list that was filtered.
  Json filtered = Json::object({{"tools", Json::array()}});
  filtered.find("tools")->items() = *std::move(shown);
  for (const char* key : {"nextCursor", "resultType", "ttlMs", "_meta"}) {
    if (const Json* value = result->find(key)) filtered.set(key, *value);
  }
  if (result->find("cacheScope") != nullptr) filtered.set("cacheScope", "private");
  *result = std::move(filtered);
  client_listed_ = true;
}

void Relay::take_server_request(const RpcMessage& message) {
  Status admitted = checkpoint_.admit_from_server(message.method(), message.params());
  if (admitted) {
    const std::lock_guard lock(mutex_);
    if (server_requests_.size() >= PendingTable::max_pending)
      admitted = refuse("too many requests are waiting");
    if (admitted) server_requests_.insert(id_key(message.id()));
  }
  if (admitted) {
    checkpoint_.note_seen(message.body, message.method());
    return unprompted_(message.body);
  }
  const bool unknown = treatment_of(message.method(), message.kind, Side::server) == Treatment::refused;
  if (unknown) checkpoint_.note_refusal(Side::server, admitted.error().message);
  (void)send_to_server({RpcMessage::Kind::response,
                        unknown
                            ? make_error(message.id(), RpcCode::method_not_found, admitted.error().message)
                            : make_denial(message.id(), message.method(), admitted.error().message)});
}

void Relay::take_server_notification(RpcMessage message) {
  if (treatment_of(message.method(), message.kind, Side::server) == Treatment::refused) {
    return checkpoint_.note_refusal(Side::server, unknown_method(message.method()));
  }
  if (message.method() == tools_changed_method) tools_in_doubt_ = true;
  if (!message.method().starts_with("notifications/tasks") || !has_payload(message.params()))
    return pass_notification(std::move(message));
  const bool started = workers_.start([this, message]() mutable {
    const std::string id = message.params()["taskId"].text();
    const bool is_denied = checkpoint_.screen_task(id, *message.body.find("params"));
    pass_notification(std::move(message));
    if (is_denied) cancel_task(id);
  });
  if (!started) checkpoint_.note_refusal(Side::server, "too many results are waiting");
}

void Relay::pass_notification(RpcMessage message) {
  checkpoint_.note_seen(message.body, message.method());

  const Json token = message.params()["progressToken"];
  const Json subscription = message.params()["_meta"][subscription_key];
  const std::vector<Pending> related = pending_.select([&](const PendingRequest& one) {
    const RpcMessage& request = one.request.message;
    return (!token.is_null() && request.params()["_meta"]["progressToken"] == token) ||
           request.id() == subscription;
  });
  if (related.empty()) return unprompted_(message.body);
  if (!subscription.is_null())
    message.body.find("params")->find("_meta")->set(subscription_key, related[0]->client_id);
  related[0]->reply(message.body);
}

void Relay::announce_tools_changed() {
  if (!client_listed_) return;
  if (shook_hands_) unprompted_(make_notification(tools_changed_method).body);
  const auto listens = [](const PendingRequest& one) {
    return one.request.message.method() == "subscriptions/listen";
  };
  for (const Pending& pending : pending_.select(listens)) {
    const Json meta = Json::object({{subscription_key, pending->client_id}});
    pending->reply(make_notification(tools_changed_method, Json::object({{"_meta", meta}})).body);
  }
}

}  // namespace cofferdam::gateway
