#include "net/http/connection.hpp"

#include <poll.h>

#include <utility>

#include "base/text/text.hpp"
#include "net/http/parser.hpp"
#include "net/sockets.hpp"

namespace cofferdam::net {
namespace {

Result<std::string> format_response_head(int status, HttpHeaders headers, bool keep_alive) {
  if (!keep_alive) headers.set("Connection", "close");
  const std::string lines = TRY(headers.serialise());
  return fmt::format("HTTP/1.1 {} {}\r\n{}\r\n", status, http_reason(status), lines);
}

Result<std::string> format_response(const HttpResponse& response, bool keep_alive, bool head_only) {
  const bool bodiless = response.status == 204 || response.status == 304;
  HttpHeaders headers = response.headers;
  headers.erase("Transfer-Encoding");
  headers.erase("Content-Length");
  if (!bodiless) headers.set("Content-Length", std::to_string(response.body.size()));
  std::string text = TRY(format_response_head(response.status, std::move(headers), keep_alive));
  if (!bodiless && !head_only) text += response.body;
  return text;
}

bool expects_continue(const HttpRequest& request) {
  return equal_ignoring_case(request.headers.get("Expect").value_or(""), "100-continue");
}

constexpr std::string_view continue_response = "HTTP/1.1 100 Continue\r\n\r\n";

class ConnectionResponder final : public HttpResponder {
 public:
  /// `input` holds what has been read and not yet parsed.
  ConnectionResponder(Stream& stream, HttpParser& parser, std::string& input, bool owes_continue,
                      Millis timeout)
      : stream_(stream),
        parser_(parser),
        input_(input),
        timeout_(timeout),
        owes_continue_(owes_continue),
        head_only_(parser.message().method == "HEAD"),
        chunked_(parser.message().version == 11),
        keep_alive_(parser.message().keep_alive && chunked_) {}

  Result<std::string> read_body() override {
    ParsedHttp& message = parser_.message();
    if (std::exchange(owes_continue_, false) && phase_ == Phase::fresh) TRY(transmit(continue_response));
    for (;;) {
      TRY(parser_.feed(input_));
      if (message.complete || !message.body.empty()) return std::exchange(message.body, {});
      const auto bytes = stream_.read(timeout_);
      if (!bytes && bytes.error().code == ETIMEDOUT)
        return bad_input("the request's body stalled for {}", format_duration(timeout_));
      if (!bytes || bytes->empty()) return bad_input("the request's body broke off");
      input_ += *bytes;
    }
  }

  Result<UpgradedConnection> upgrade(int status, const HttpHeaders& headers) override {
    if (phase_ != Phase::fresh) return fail("a response has already begun");
    const std::string head = TRY(format_response_head(status, headers, true));
    phase_ = Phase::done;
    keep_alive_ = false;
    TRY(transmit(head));
    return UpgradedConnection{stream_, std::exchange(input_, {})};
  }

  Status send(const HttpResponse& response) override {
    if (phase_ != Phase::fresh) return fail("a response has already begun");
    const std::string text = TRY(format_response(response, may_go_on(), head_only_));
    phase_ = Phase::done;
    return transmit(text);
  }

  Status begin(int status, const HttpHeaders& headers) override {
    if (phase_ != Phase::fresh) return fail("a response has already begun");
    HttpHeaders framed = headers;
    framed.erase("Content-Length");
    framed.erase("Transfer-Encoding");
    if (chunked_) framed.set("Transfer-Encoding", "chunked");
    const std::string head = TRY(format_response_head(status, std::move(framed), may_go_on()));
    phase_ = Phase::streaming;
    return transmit(head);
  }

  Status write(std::string_view bytes) override {
    if (phase_ != Phase::streaming) return fail("the response is not open");
    if (bytes.empty() || head_only_) return {};
    return chunked_ ? transmit(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes)) : transmit(bytes);
  }

  void abandon() override { phase_ = Phase::broken; }

  [[nodiscard]] bool gone() const override {
    pollfd state{fd(), POLLRDHUP, 0};
    return phase_ == Phase::broken || poll(&state, 1, 0) > 0;
  }

  [[nodiscard]] int fd() const override { return stream_.fd(); }

  /// Whether another request may follow.
  bool finish() {
    if (phase_ == Phase::fresh) (void)send(HttpResponse::error(500, "the server gave no answer"));
    if (phase_ == Phase::streaming && chunked_ && !head_only_) (void)transmit("0\r\n\r\n");
    return phase_ != Phase::broken && may_go_on();
  }

 private:
  enum class Phase { fresh, streaming, done, broken };

  /// What is left of a body must not be taken for the next request.
  [[nodiscard]] bool may_go_on() const { return keep_alive_ && parser_.message().complete; }

  Status transmit(std::string_view bytes) {
    Status written = stream_.write(bytes, timeout_);
    if (!written) phase_ = Phase::broken;
    return written;
  }

  Stream& stream_;
  HttpParser& parser_;
  std::string& input_;
  Millis timeout_;
  bool owes_continue_;
  bool head_only_;
  bool chunked_;
  bool keep_alive_;
  Phase phase_ = Phase::fresh;
};

class ServedConnection {
 public:
  ServedConnection(Stream& stream, const HttpServerOptions& options) : stream_(stream), options_(options) {
    if (const auto peer = peer_address(stream.fd())) peer_ = peer->host();
  }

  /// Whether another request may follow.
  bool serve_one(const HttpHandler& handler) {
    if (input_.empty()) input_ = stream_.read(options_.idle_timeout).value_or("");
    if (input_.empty()) return false;
    HttpParser parser(HttpParser::Kind::request, options_.max_header);
    HttpRequest request;
    if (const auto refusal = read_request(parser, request)) {
      (void)stream_.write(format_last_response(*refusal), linger_time);
      linger();
      return false;
    }
    const bool owes_continue = !parser.message().complete && expects_continue(request);
    ConnectionResponder responder(stream_, parser, input_, owes_continue, options_.idle_timeout);
    handler(request, responder);
    const bool goes_on = responder.finish();
    if (!parser.message().complete) linger();
    return goes_on;
  }

 private:
  static constexpr Millis linger_time{2000};

  /// A refusal, or nothing once `request` is ready for the handler.
  std::optional<HttpResponse> read_request(HttpParser& parser, HttpRequest& request) {
    const Deadline deadline(options_.request_timeout);
    ParsedHttp& message = parser.message();
    while (!message.head_complete) {
      if (auto refusal = advance(parser, deadline)) return refusal;
    }
    request = {message.method, std::move(message.target), std::move(message.headers), {}, peer_};
    if (message.version == 11 && request.headers.count("Host") != 1) {
      return HttpResponse::error(400, "a request needs exactly one Host header");
    }
    if (options_.screen) {
      if (auto refusal = options_.screen(request)) return refusal;
    }
    if (options_.streams_body && options_.streams_body(request)) return std::nullopt;
    if (message.length.value_or(0) > options_.max_body) return too_long();
    if (!message.complete && expects_continue(request))
      (void)stream_.write(continue_response, deadline.remaining());
    while (!message.complete) {
      if (auto refusal = advance(parser, deadline)) return refusal;
      if (message.body.size() > options_.max_body) return too_long();
    }
    request.body = std::move(message.body);
    return std::nullopt;
  }

  std::optional<HttpResponse> advance(HttpParser& parser, const Deadline& deadline) {
    const std::size_t buffered = input_.size();
    if (const Status fed = parser.feed(input_); !fed) {
      return HttpResponse::error(fed.error().code == EMSGSIZE ? 431 : 400, fed.error().message);
    }
    if (input_.size() != buffered) return std::nullopt;
    const auto bytes = stream_.read(deadline.remaining());
    if (deadline.passed()) {
      return HttpResponse::error(
          408, fmt::format("the request took longer than {}", format_duration(options_.request_timeout)));
    }
    if (!bytes || bytes->empty()) return HttpResponse::error(400, "the request broke off");
    input_ += *bytes;
    return std::nullopt;
  }

  [[nodiscard]] HttpResponse too_long() const {
    return HttpResponse::error(413,
                               fmt::format("the body is longer than {}", format_size(options_.max_body)));
  }

  /// Closing with unread input resets the connection, and the client would lose the answer.
  void linger() {
    const Deadline deadline(linger_time);
    stream_.finish_writing();
    while (!deadline.passed() && !stream_.read(deadline.remaining()).value_or("").empty()) {
    }
  }

  Stream& stream_;
  const HttpServerOptions& options_;
  std::string peer_;
  std::string input_;
};

}  // namespace

void serve_http_connection(Stream& stream, const HttpHandler& handler, const HttpServerOptions& options) {
  if (options.tls && !stream.accept_tls(*options.tls, options.request_timeout)) return;
  ServedConnection connection(stream, options);
  while (connection.serve_one(handler)) {
  }
  stream.finish_writing();
}

std::string format_last_response(const HttpResponse& response) {
  return format_response(response, false, false).value_or("");
}

}  // namespace cofferdam::net
