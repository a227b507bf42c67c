// A relay's life, and what comes from the client.
#include "gateway/relay/relay.hpp"

#include "base/text/text.hpp"
#include "gateway/mcp/methods.hpp"

namespace cofferdam::gateway {

Relay::Relay(Checkpoint& checkpoint, Sink unprompted)
    : checkpoint_(checkpoint), unprompted_(std::move(unprompted)), tools_in_doubt_(checkpoint.has_pins()) {}

Result<std::unique_ptr<Relay>> Relay::open(Checkpoint& checkpoint, const Connector& connect,
                                           Sink unprompted) {
  std::unique_ptr<Relay> relay(new Relay(checkpoint, std::move(unprompted)));
  Relay& self = *relay;
  // A server may speak at once, and a reply to it must wait until the connection is in place.
  const std::lock_guard lock(self.upstream_mutex_);
  self.upstream_ =
      TRY(connect({.message = [&self](std::optional<std::string_view> text) { self.from_server(text); },
                   .closed = [&self](const std::string& why) { self.close(why); }}));
  return relay;
}

Relay::~Relay() {
  close("the session has ended");
  std::unique_lock lock(upstream_mutex_);
  std::shared_ptr<Upstream> upstream = std::move(upstream_);
  lock.unlock();
  if (upstream) upstream->finish_sending();
  // Our workers may hold the connection, and its threads may start more of them.
  workers_.wait();
  upstream.reset();
  workers_.wait();
}

void Relay::close(const std::string& why) {
  {
    const std::lock_guard lock(mutex_);
    if (close_reason_.empty()) close_reason_ = why;
  }
  for (const Pending& pending : pending_.close(why)) {
    if (!pending->settled) lost_requests_ = true;
    deliver(*pending, make_error(Json(), RpcCode::internal_error, why));
  }
  closed_.trigger();
}

std::string Relay::close_reason() const {
  const std::lock_guard lock(mutex_);
  return close_reason_;
}

Status Relay::send_to_server(const RpcMessage& message) {
  std::unique_lock lock(upstream_mutex_);
  const std::shared_ptr<Upstream> upstream = upstream_;
  lock.unlock();
  if (!upstream) return fail("the session has ended");
  return upstream->send(message);
}

void Relay::finish_sending() {
  upstream_->finish_sending();
}

bool Relay::awaits_responses() const {
  return !pending_.select([](const PendingRequest&) { return true; }).empty();
}

Pending Relay::from_client(RpcMessage message, const Sink& reply) {
  if (message.kind == RpcMessage::Kind::request) return take_request(std::move(message), reply);
  if (message.kind == RpcMessage::Kind::notification) take_notification(message);
  if (message.kind == RpcMessage::Kind::response) take_client_response(message);
  return nullptr;
}

Pending Relay::take_request(RpcMessage message, const Sink& reply) {
  const Json id = message.id();
  const auto reject = [&](RpcCode code, const std::string& reason) -> Pending {
    checkpoint_.note_refusal(Side::client, reason);
    reply(make_error(id, code, reason));
    return nullptr;
  };
  const Treatment treatment = treatment_of(message.method(), message.kind, Side::client);
  if (treatment == Treatment::refused)
    return reject(RpcCode::method_not_found, unknown_method(message.method()));

  JudgedRequest request = checkpoint_.begin_request();
  if (treatment == Treatment::judged) {
    Result<policy::Call> call = call_of(message.method(), message.params());
    if (!call) return reject(RpcCode::invalid_params, call.error().message);
    request.call = *std::move(call);
  } else if (const auto reason = checkpoint_.find_secret(message.body)) {
    return reject(RpcCode::denied, *reason);
  }
  if (message.method() == "tasks/update" && message.params().is_object())
    checkpoint_.screen_task_update(*message.body.find("params"));
  request.message = std::move(message);
  const Result<Pending> added = pending_.add(std::move(request), reply, false);
  if (!added) {
    lost_requests_ = closed_.triggered();
    return reject(RpcCode::internal_error, added.error().message);
  }

  const Pending& pending = *added;
  // Calls keep their order while one of them waits for a survey.
  if (needs_survey(*pending) || (pending->judged() && workers_.has_queue())) {
    workers_.queue([this, pending] { survey_then_continue(pending); });
  } else {
    judge(pending, Patience::none);
  }
  return pending;
}

void Relay::judge(const Pending& pending, Patience patience) {
  if (!pending->judged()) return forward(pending);
  std::unique_lock recording(pending->recording);
  policy::Decision decision = checkpoint_.admit(pending->request, patience, [&] { forward(pending); });
  recording.unlock();
  if (decision.effect == policy::Effect::allow) return;
  if (decision.effect == policy::Effect::ask) {
    if (workers_.start([this, pending] { judge(pending, Patience::wait); })) return;
    decision = checkpoint_.refuse_request(pending->request, "too many calls are waiting for approval");
  }
  answer(pending, make_denial(Json(), pending->request.message.method(), decision.reason));
}

void Relay::forward(const Pending& pending) {
  pending->sent = true;
  // A yes that comes after the client has given up must not run the call.
  if (pending->settled) {
    pending_.remove(pending);
    return;
  }
  if (const Status sent = send_to_server(pending->request.message); !sent) {
    answer(pending, make_error(Json(), RpcCode::internal_error, sent.error().message));
  }
}

void Relay::answer(const Pending& pending, Json response) {
  if (pending_.remove(pending)) deliver(*pending, std::move(response));
}

void Relay::cancel(const Pending& pending) {
  if (pending->settled.exchange(true)) return;
  pending->reply(Json());
  if (!pending->sent) return;
  (void)send_to_server(make_notification("notifications/cancelled",
                                         Json::object({{"requestId", pending->request.message.id()}})));
}

void Relay::take_notification(const RpcMessage& message) {
  if (treatment_of(message.method(), message.kind, Side::client) == Treatment::refused) {
    return checkpoint_.note_refusal(Side::client,
                                    fmt::format("`{}` is no notification", printable(message.method(), 64)));
  }
  if (message.method() == "notifications/cancelled") {
    const Json& id = message.params()["requestId"];
    for (const Pending& pending :
         pending_.select([&](const PendingRequest& one) { return one.client_id == id; })) {
      cancel(pending);
    }
  } else if (!checkpoint_.find_secret(message.body)) {
    (void)send_to_server(message);
  }
}

void Relay::take_client_response(const RpcMessage& message) {
  std::unique_lock lock(mutex_);
  const bool awaited = !message.id().is_null() && server_requests_.erase(id_key(message.id())) > 0;
  lock.unlock();
  if (!awaited) return checkpoint_.note_refusal(Side::client, "a response answers no request");
  checkpoint_.note_client_answer(message.body);
  const auto reason = checkpoint_.find_secret(message.body);
  (void)send_to_server(
      reason ? RpcMessage{RpcMessage::Kind::response, make_error(message.id(), RpcCode::denied, *reason)}
             : message);
}

}  // namespace cofferdam::gateway
