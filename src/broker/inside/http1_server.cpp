// A client's HTTP/1.1 connection: one request at a time.
#include "base/text/text.hpp"
#include "broker/exchange/exchange.hpp"
#include "broker/http/http1.hpp"
#include "broker/http/relay.hpp"
#include "broker/inside/clients.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

class Http1Server final : public Task {
 public:
  Http1Server(Hub& hub, Client client)
      : Task(hub.loop), hub_(hub), client_(std::move(client)), socket_(*client_.socket) {
    socket_.hand_to(*this);
    set_timer(limits::idle_client_time);
  }

 private:
  /// What is known of the request in progress.
  struct Turn {
    std::shared_ptr<Stream> stream;
    Http1Writer writer;
    bool is_head = false;
    bool upgrades = false;
    bool awaits_invitation = false;
    bool keeps_alive = false;
  };

  void run() override {
    if (closing_) return linger();
    if (turn_.stream) serve();
    if (!finished() && !closing_ && !turn_.stream) read_head();
  }

  void read_head() {
    socket_.flush();
    // A client that reads no responses gets no more of them.
    if (socket_.backlog() == 0) {
      socket_.receive();
      if (!parser_) socket_.input.erase(0, socket_.input.find_first_not_of("\r\n"));
      if (!socket_.input.empty()) parse_head();
    }
    if (turn_.stream) return;
    if (parser_ && timer_passed()) {
      begin(refused(408, "too_slow",
                    fmt::format("the head took more than {}", format_duration(limits::head_time))));
    } else if (parser_ && socket_.input_ended()) {
      begin(refused(400, "bad_request", "the connection ended within the head"));
    } else if (timer_passed() || socket_.broken() || (socket_.input_ended() && socket_.backlog() == 0)) {
      finish();
    }
  }

  void parse_head() {
    if (!parser_) {
      parser_.emplace(net::HttpParser::Kind::request, limits::head_size);
      set_timer(limits::head_time);
    }
    const Status parsed = parser_->feed(socket_.input);
    if (!parsed) {
      const bool too_large = parsed.error().code == EMSGSIZE;
      begin(refused(too_large ? 431 : 400, too_large ? "head_too_large" : "bad_request",
                    parsed.error().message));
    } else if (parser_->message().head_complete) {
      begin({});
    } else if (socket_.input.contains("\n\n")) {
      begin(refused(400, "bad_request", "the lines of the head do not end with CRLF"));
    }
  }

  void begin(const Judged<void>& parsed) {
    net::ParsedHttp& message = parser_->message();
    turn_ = {.stream = std::make_shared<Stream>(),
             .is_head = message.method == "HEAD",
             .keeps_alive = message.keep_alive};
    Stream& stream = *turn_.stream;
    Head& head = stream.request.head.emplace();
    const Judged<void> taken = take_request_head(message, head);
    if (!parsed || !taken) stream.malformed = parsed ? taken.error() : parsed.error();
    turn_.upgrades = head.upgrade && !head.has_body;
    turn_.awaits_invitation = head.has_body && message.version == 11 &&
                              lists_token(head.headers.get("expect").value_or(""), "100-continue");
    stream.client = weak_from_this();
    clear_timer();
    read_body();
    start_exchange(hub_, turn_.stream, client_.entrance);
  }

  void read_body() {
    Stream& stream = *turn_.stream;
    net::ParsedHttp& message = parser_->message();
    if (stream.request.ended || turn_.upgrades || !stream.request.has_room()) return;
    if (!message.complete && !stream.malformed) {
      socket_.receive();
      const Status parsed = parser_->feed(socket_.input);
      if (socket_.input.empty()) release(socket_.input);
      if (!parsed || (!message.complete && socket_.input_ended())) {
        stream.malformed = Refusal{400, "bad_request",
                                   parsed ? "the connection ended within the body" : parsed.error().message};
      }
    }
    const bool changed = take_body(message, stream.request);
    if (stream.malformed) stream.request.ended = true;
    if (changed || stream.malformed) broker::wake(stream.server);
    if (changed) turn_.awaits_invitation = false;
  }

  void serve() {
    Stream& stream = *turn_.stream;
    if (stream.server.expired()) release(stream.request.data);
    read_body();
    if (stream.invited && !stream.response.head && std::exchange(turn_.awaits_invitation, false)) {
      socket_.write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    if (stream.response.head && !turn_.writer.began()) write_head(*stream.response.head);
    if (turn_.writer.began() && stream.response.head->upgrade) return hand_to_relay();
    if (turn_.writer.began()) {
      const bool has_data = !stream.response.data.empty();
      turn_.writer.write_body(socket_, stream.response, turn_.is_head);
      if (has_data) clear_timer();
    }
    socket_.flush();
    stream.response.push_back(socket_.backlog() > 0, stream.server);

    if (turn_.writer.ended() && (stream.request.ended || turn_.upgrades || !turn_.keeps_alive))
      return end_turn();
    // A client may close its side and still read, so only silence or a failed write shows that it has gone.
    if (stream.request.ended && socket_.input.empty()) socket_.receive();
    if ((socket_.input_ended() || turn_.writer.ended()) && !has_timer()) set_timer(limits::linger_time);
    if (stream.failure || socket_.broken() || timer_passed()) {
      stream.cancel();
      finish();
    }
  }

  void write_head(Head& head) {
    const bool is_old = parser_->message().version == 10;
    const bool is_open_ended = head.has_body && !head.length && !turn_.is_head;
    // After an expectation that was not met, the next bytes might be the body or the next request.
    if (turn_.stream->malformed || turn_.awaits_invitation || (is_old && is_open_ended))
      turn_.keeps_alive = false;
    if (!head.has_body && !head.length && !turn_.is_head && head.status >= 200 && head.status != 204 &&
        head.status != 304)
      head.length = 0;
    const std::string_view connection = head.upgrade         ? upgrade_lines
                                        : !turn_.keeps_alive ? "Connection: close\r\n"
                                        : is_old             ? "Connection: keep-alive\r\n"
                                                             : "";
    turn_.writer.write_head(socket_,
                            fmt::format("HTTP/1.1 {} {}\r\n", head.status, net::http_reason(head.status)),
                            head, is_open_ended && !is_old, connection);
  }

  void hand_to_relay() {
    start_relay(hub_.loop, std::move(client_.socket), turn_.stream, End::client, std::move(client_.place));
    finish();
  }

  void end_turn() {
    closing_ = !turn_.keeps_alive || turn_.stream->malformed;
    if (!turn_.stream->request.ended) turn_.stream->cancel();
    turn_ = {};
    parser_.reset();
    set_timer(limits::idle_client_time);
    if (closing_) linger();
  }

  /// Closing with input unread would reset the connection, and could take the response with it.
  void linger() {
    socket_.end_output();
    socket_.receive();
    release(socket_.input);
    if (socket_.backlog() == 0 && !std::exchange(flushed_, true)) set_timer(limits::linger_time);
    if (timer_passed() || socket_.broken() || (socket_.input_ended() && flushed_)) finish();
  }

  Hub& hub_;
  Client client_;
  Socket& socket_;
  std::optional<net::HttpParser> parser_;
  Turn turn_;
  bool closing_ = false;
  bool flushed_ = false;
};

}  // namespace

void serve_http1(Hub& hub, Client client) {
  hub.loop.spawn<Http1Server>(hub, std::move(client));
}

}  // namespace cofferdam::broker
