#include "gateway/front/http_front.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gateway/front/mailbox.hpp"
#include "gateway/mcp/http_rules.hpp"
#include "gateway/mcp/methods.hpp"
#include "gateway/relay/relay.hpp"

namespace cofferdam::gateway {
namespace {

// Clients give up on a silent response long before a person has answered a question.
constexpr Millis keep_alive_period{15'000};

bool accepts_events(const net::HttpRequest& request) {
  return lower(request.headers.get("Accept").value_or("")).contains("text/event-stream");
}

// One HTTP response: plain JSON if the answer is all there is to say, and otherwise a stream of events.
class ReplyWriter {
 public:
  ReplyWriter(net::HttpResponder& responder, net::HttpHeaders headers, bool may_stream)
      : responder_(responder), headers_(std::move(headers)), may_stream_(may_stream) {}

  Status stream(std::string_view bytes) {
    if (!may_stream_) return {};
    if (!std::exchange(streaming_, true)) {
      TRY(responder_.begin(
          200, headers_.set("Content-Type", "text/event-stream").set("Cache-Control", "no-store")));
    }
    return responder_.write(bytes);
  }

  /// Sends all that `mailbox` gets, up to a response or JSON null. An error means that the client has gone.
  Status forward(Mailbox& mailbox, std::optional<Millis> keep_alive) {
    for (;;) {
      const std::deque<Json> messages = mailbox.take(responder_.fd(), keep_alive);
      for (const Json& message : messages) {
        if (message.find("method") == nullptr) return finish(message);
        TRY(stream(as_event(message)));
      }
      if (!messages.empty()) continue;
      if (responder_.gone()) return fail("the client has gone");
      TRY(stream(": waiting\n\n"));
    }
  }

 private:
  static std::string as_event(const Json& message) {
    return "event: message\ndata: " + message.dump() + "\n\n";
  }

  Status finish(const Json& response) {
    if (streaming_) return response.is_null() ? Status() : stream(as_event(response));
    if (response.is_null()) return responder_.send({.status = 202, .headers = headers_});
    return responder_.send({200, headers_.set("Content-Type", "application/json"), response.dump()});
  }

  net::HttpResponder& responder_;
  net::HttpHeaders headers_;
  const bool may_stream_;
  bool streaming_ = false;
};

net::HttpResponse unknown_session() {
  return rpc_refusal(404, "the session has ended; start another with `initialize`");
}

}  // namespace

struct HttpFront::Session {
  Switchboard switchboard;
  std::unique_ptr<Relay> relay;
  std::uint64_t last_use = 0;
};

HttpFront::HttpFront(Checkpoint& checkpoint, Connector connect)
    : checkpoint_(checkpoint), connect_(std::move(connect)) {}

HttpFront::~HttpFront() {
  // A session's last listing may change the policy, and so bring `announce_tools_changed` here once more.
  std::unique_lock lock(mutex_);
  const auto ending = std::exchange(sessions_, {});
  lock.unlock();
}

HttpFront::SessionPointer HttpFront::find_session(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || found->second->relay->closed().triggered()) return nullptr;
  found->second->last_use = ++uses_;
  return found->second;
}

Result<HttpFront::SessionPointer> HttpFront::open_session(const std::string& id) {
  // Destroyed after the locks are released, since ending a server takes time.
  SessionPointer replaced;
  const std::lock_guard one_at_a_time(opening_);
  if (SessionPointer existing = find_session(id)) return existing;
  auto session = std::make_shared<Session>();
  session->relay = TRY(Relay::open(
      checkpoint_, connect_, [&board = session->switchboard](const Json& message) { board.put(message); }));

  std::unique_lock lock(mutex_);
  auto old = sessions_.find(id);
  if (old == sessions_.end() && sessions_.size() == max_sessions) {
    old = std::min_element(sessions_.begin(), sessions_.end(), [](const auto& left, const auto& right) {
      return left.second->last_use < right.second->last_use;
    });
  }
  if (old != sessions_.end()) replaced = std::move(sessions_.extract(old).mapped());
  session->last_use = ++uses_;
  sessions_.emplace(id, session);
  lock.unlock();
  if (replaced) replaced->relay->close("the session made way for a newer one");
  return session;
}

void HttpFront::handle(const net::HttpRequest& request, net::HttpResponder& responder) {
  const std::optional<std::string> revision = request.headers.get(revision_header);
  if (revision && !is_known_revision(*revision)) {
    (void)responder.send(
        rpc_refusal(400, fmt::format("the revision `{}` is not supported; use {} or {}",
                                     printable(*revision, 32), handshake_revision, stateless_revision)));
  } else if (request.method == "POST") {
    (void)post(request, responder);
  } else if (request.method == "GET" && request.headers.get(session_header)) {
    (void)listen(request, responder);
  } else if (request.method == "DELETE" && request.headers.get(session_header)) {
    (void)end_session(request, responder);
  } else {
    net::HttpResponse refusal = rpc_refusal(405, "send messages with POST");
    refusal.headers.set("Allow", "POST");
    (void)responder.send(refusal);
  }
}

Status HttpFront::post(const net::HttpRequest& request, net::HttpResponder& responder) {
  std::expected<RpcMessage, Json> message = parse_message(request.body, Side::client);
  if (message) {
    if (const Status mirrored = check_mirrored_headers(*message, request.headers); !mirrored) {
      message =
          std::unexpected(make_error(message->id(), RpcCode::header_mismatch, mirrored.error().message));
    }
  }
  if (!message) {
    checkpoint_.note_refusal(Side::client, message.error()["error"]["message"].text());
    return responder.send(net::HttpResponse::json(400, message.error()));
  }

  const bool is_request = message->kind == RpcMessage::Kind::request;
  const bool greeting = is_request && message->method() == "initialize";
  const std::string id = greeting ? random_hex(32) : request.headers.get(session_header).value_or("");
  Result<SessionPointer> opened = find_session(id);
  if (!*opened && (greeting || id.empty())) opened = open_session(id);
  if (!opened) {
    return responder.send(net::HttpResponse::json(
        502, make_error(message->id(), RpcCode::internal_error, opened.error().message)));
  }
  const SessionPointer session = *opened;
  if (!session) return responder.send(unknown_session());
  if (!is_request) {
    session->relay->from_client(*std::move(message), nullptr);
    return responder.send({.status = 202});
  }

  const std::shared_ptr<Mailbox> mailbox = TRY(Mailbox::make());
  if (accepts_events(request)) session->switchboard.attach(mailbox, false);
  const Pending pending =
      session->relay->from_client(*std::move(message), [mailbox](const Json& reply) { mailbox->put(reply); });
  net::HttpHeaders headers;
  if (greeting) headers.set(session_header, id);
  Status sent = ReplyWriter(responder, headers, accepts_events(request)).forward(*mailbox, keep_alive_period);
  session->switchboard.detach(mailbox);
  // Streams cannot be resumed, so nobody would ever get the result.
  if (!sent && pending) session->relay->cancel(pending);
  return sent;
}

Status HttpFront::listen(const net::HttpRequest& request, net::HttpResponder& responder) {
  const SessionPointer session = find_session(*request.headers.get(session_header));
  if (!session) return responder.send(unknown_session());
  const std::shared_ptr<Mailbox> mailbox = TRY(Mailbox::make());
  const Interrupt::Watch watch(session->relay->closed(), [&mailbox] { mailbox->put(Json()); });
  ReplyWriter writer(responder, {}, true);
  session->switchboard.attach(mailbox, true);
  Status sent = writer.stream(": listening\n\n");
  if (sent) sent = writer.forward(*mailbox, std::nullopt);
  session->switchboard.detach(mailbox);
  return sent;
}

Status HttpFront::end_session(const net::HttpRequest& request, net::HttpResponder& responder) {
  std::unique_lock lock(mutex_);
  const auto entry = sessions_.extract(*request.headers.get(session_header));
  lock.unlock();
  if (!entry) return responder.send(unknown_session());
  entry.mapped()->relay->close("the client ended the session");
  return responder.send({.status = 200});
}

void HttpFront::announce_tools_changed() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, session] : sessions_) session->relay->announce_tools_changed();
}

}  // namespace cofferdam::gateway
