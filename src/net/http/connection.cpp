#include "net/http/connection.hpp"

#include <poll.h>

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

class ConnectionResponder final : public HttpResponder {
 public:
  ConnectionResponder(Stream& stream, const ParsedHttp& request, Millis timeout)
      : stream_(stream),
        timeout_(timeout),
        head_only_(request.method == "HEAD"),
        chunked_(request.version == 11),
        keep_alive_(request.keep_alive && chunked_) {}

  Status send(const HttpResponse& response) override {
    if (phase_ != Phase::fresh) return fail("a response has already begun");
    const std::string text = TRY(format_response(response, keep_alive_, head_only_));
    phase_ = Phase::done;
    return transmit(text);
  }

  Status begin(int status, const HttpHeaders& headers) override {
    if (phase_ != Phase::fresh) return fail("a response has already begun");
    HttpHeaders framed = headers;
    framed.erase("Content-Length");
    framed.erase("Transfer-Encoding");
    if (chunked_) framed.set("Transfer-Encoding", "chunked");
    const std::string head = TRY(format_response_head(status, std::move(framed), keep_alive_));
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
    return phase_ != Phase::broken && keep_alive_;
  }

 private:
  enum class Phase { fresh, streaming, done, broken };

  Status transmit(std::string_view bytes) {
    Status written = stream_.write(bytes, timeout_);
    if (!written) phase_ = Phase::broken;
    return written;
  }

  Stream& stream_;
  Millis timeout_;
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
      send_and_linger(*refusal);
      return false;
    }
    ConnectionResponder responder(stream_, parser.message(), options_.idle_timeout);
    handler(request, responder);
    return responder.finish();
  }

 private:
  /// A refusal, or nothing once `request` is whole.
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
    if (message.length.value_or(0) > options_.max_body) return too_long();
    if (!message.complete &&
        equal_ignoring_case(request.headers.get("Expect").value_or(""), "100-continue")) {
      (void)stream_.write("HTTP/1.1 100 Continue\r\n\r\n", deadline.remaining());
    }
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
  void send_and_linger(const HttpResponse& response) {
    const Deadline deadline(Millis(2000));
    (void)stream_.write(format_last_response(response), deadline.remaining());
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
