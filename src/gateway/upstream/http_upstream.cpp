#include <sys/socket.h>

#include <mutex>
#include <thread>

#include "base/os/interrupt.hpp"
#include "gateway/mcp/http_rules.hpp"
#include "gateway/upstream/upstream.hpp"
#include "gateway/upstream/workers.hpp"

namespace cofferdam::gateway {
namespace {

// How long a tool may take is for the client to say, by cancelling.
constexpr Millis longest_http_exchange = std::chrono::hours(24);
constexpr Millis farewell_timeout{2000};
constexpr Millis pause_before_listening_again{1000};

struct RemoteServer {
  std::string url;
  net::HttpHeaders headers;
  net::HttpClientOptions options;
};

class HttpUpstream final : public Upstream {
 public:
  HttpUpstream(RemoteServer server, UpstreamListener listener)
      : server_(std::move(server)), client_(server_.options), listener_(std::move(listener)) {}

  ~HttpUpstream() override {
    closing_.trigger();
    background_.wait();
    requests_.wait();
    net::HttpCall farewell = call_for("DELETE");
    if (!farewell.headers.get(session_header)) return;
    server_.options.timeout = farewell_timeout;
    (void)net::HttpClient(server_.options).send(farewell);
  }

  Status send(const RpcMessage& message) override {
    // Later messages need the session that `initialize` opens, and must not overtake a notification.
    if (message.kind == RpcMessage::Kind::request && message.method() != "initialize") {
      if (!requests_.start([this, message] { request(message); }))
        return fail("too many requests are under way");
    } else if (message.kind == RpcMessage::Kind::request) {
      request(message);
    } else {
      TRY(exchange(post_of(message), [](std::optional<std::string_view>) {}));
      if (message.method() == "notifications/initialized") start_listening();
    }
    return {};
  }

  void finish_sending() override {
    (void)background_.start([this] {
      requests_.wait();
      listener_.closed("the connection was closed");
    });
  }

 private:
  net::HttpCall call_for(std::string method) {
    net::HttpCall call{.method = std::move(method), .url = server_.url, .headers = server_.headers};
    call.headers.set("Accept", "application/json, text/event-stream");
    const std::lock_guard lock(mutex_);
    if (!session_.empty()) call.headers.set(session_header, session_);
    if (!revision_.empty()) call.headers.set(revision_header, revision_);
    return call;
  }

  net::HttpCall post_of(const RpcMessage& message) {
    net::HttpCall call = call_for("POST");
    call.headers.set("Content-Type", "application/json");
    mirror_in_headers(message, call.headers);
    call.body = message.body.dump();
    return call;
  }

  // Hands each message of the reply to `take`, whether it is one JSON value or a stream of events.
  Result<net::HttpReply> exchange(const net::HttpCall& call, const FrameHandler& take) {
    EventFramer events(take);
    bool streamed = false;
    std::string body;
    std::optional<Interrupt::Watch> watch;
    const net::HttpReceiver receiver{.head =
                                         [&](const net::HttpReply& head) {
                                           streamed = head.headers.media_type() == "text/event-stream";
                                           const std::lock_guard lock(mutex_);
                                           if (session_.empty() && head.ok())
                                             session_ = head.headers.get(session_header).value_or("");
                                           return true;
                                         },
                                     .data =
                                         [&](std::string_view bytes) {
                                           if (streamed) events.feed(bytes);
                                           if (!streamed) body += bytes;
                                           return body.size() <= max_message_size;
                                         },
                                     .socket =
                                         [&](int socket) {
                                           watch.reset();
                                           if (socket >= 0)
                                             watch.emplace(closing_,
                                                           [socket] { shutdown(socket, SHUT_RDWR); });
                                         }};
    net::HttpReply reply = TRY(client_.send(call, receiver));
    if (reply.headers.media_type() == "application/json") take(body);
    if (reply.status == 404 && call.headers.get(session_header))
      listener_.closed("the server ended the session");
    return reply;
  }

  void request(const RpcMessage& message) {
    bool answered = false;
    const Result<net::HttpReply> reply =
        exchange(post_of(message), [&](std::optional<std::string_view> text) {
          const std::expected<RpcMessage, Json> parsed = parse_message(text.value_or(""), Side::server);
          if (!parsed) return;
          if (parsed->kind == RpcMessage::Kind::response) {
            if (parsed->id().is_null() || id_key(parsed->id()) != id_key(message.id())) return;
            answered = true;
            const std::lock_guard lock(mutex_);
            if (message.method() == "initialize")
              revision_ = parsed->body["result"]["protocolVersion"].text();
          }
          listener_.message(text);
        });
    if (answered) return;
    const std::string why =
        reply ? fmt::format("the server answered HTTP {} with no usable response", reply->status)
              : reply.error().message;
    listener_.message(make_error(message.id(), RpcCode::internal_error, why).dump());
  }

  // The stream on which a server speaks unasked. One that offers none answers 405.
  void start_listening() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(listening_, true)) return;
    (void)background_.start([this] {
      for (bool offered = true; offered && !closing_.triggered();) {
        const Result<net::HttpReply> reply = exchange(call_for("GET"), listener_.message);
        offered = reply && reply->ok() && closing_.sleep(pause_before_listening_again);
      }
    });
  }

  RemoteServer server_;
  const net::HttpClient client_;
  const UpstreamListener listener_;
  Interrupt closing_;
  std::mutex mutex_;
  std::string session_;
  std::string revision_;
  bool listening_ = false;
  Workers requests_;
  Workers background_;
};

}  // namespace

Connector http_connector(std::string url, net::HttpHeaders headers, net::HttpClientOptions options) {
  options.timeout = longest_http_exchange;
  return [server = RemoteServer{std::move(url), std::move(headers), std::move(options)}](
             UpstreamListener listener) -> Result<std::unique_ptr<Upstream>> {
    return std::make_unique<HttpUpstream>(server, std::move(listener));
  };
}

}  // namespace cofferdam::gateway
