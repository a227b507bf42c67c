// A small HTTP/1.1 server with a thread for each connection. It answers malformed, oversized and slow
// requests itself, with a 4xx and `{"error": CAUSE}`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/fd.hpp"
#include "net/http/headers.hpp"
#include "net/tls/stream.hpp"

namespace cofferdam::net {

struct HttpRequest {
  std::string method;
  std::string target;  ///< As it was sent.
  HttpHeaders headers;
  std::string body;
  std::string peer;  ///< The client's numeric address; empty on a Unix socket.

  /// The target before "?", still encoded.
  [[nodiscard]] std::string_view path() const;
  /// The first query parameter of that name, decoded.
  [[nodiscard]] std::optional<std::string> query(std::string_view name) const;
};

struct HttpResponse {
  int status = 200;
  HttpHeaders headers;  ///< Framing is added.
  std::string body;

  static HttpResponse json(int status, const Json& value);
  /// `{"error": message}`.
  static HttpResponse error(int status, std::string_view message);
  static HttpResponse content(int status, std::string type, std::string body);
};

/// A connection that no longer speaks HTTP. It closes when the handler returns.
struct UpgradedConnection {
  Stream& stream;
  std::string early;  ///< What the client had sent past its request.

  /// Copies bytes both ways between the client and a socket, each end of input too, until both are done.
  void splice(int socket);
};

/// Answers one request: either `send`, or `begin` and then `write`. A handler that does neither gives a 500.
/// Not thread-safe. An error means that the client has gone.
class HttpResponder {
 public:
  virtual Status send(const HttpResponse& response) = 0;
  /// Starts a streamed response, which ends when the handler returns.
  virtual Status begin(int status, const HttpHeaders& headers) = 0;
  /// Sent at once.
  virtual Status write(std::string_view bytes) = 0;
  /// The next bytes of a body that `HttpServerOptions::streams_body` chose; empty at its end. A body that
  /// breaks off or stalls is bad input. Its length is the handler's to limit.
  virtual Result<std::string> read_body() = 0;
  /// In place of `send` and `begin`: sends just this head, and leaves the connection to the handler.
  virtual Result<UpgradedConnection> upgrade(int status, const HttpHeaders& headers) = 0;
  /// Breaks off a streamed response, so that the client cannot take it for complete.
  virtual void abandon() = 0;
  /// Whether the client has hung up or the server is stopping. A handler that waits must watch this.
  [[nodiscard]] virtual bool gone() const = 0;
  /// Polling this for POLLRDHUP tells when `gone` becomes true.
  [[nodiscard]] virtual int fd() const = 0;

 protected:
  ~HttpResponder() = default;
};

/// Called on many threads at once.
using HttpHandler = std::function<void(const HttpRequest&, HttpResponder&)>;

struct HttpServerOptions {
  std::optional<TlsContext> tls;
  std::size_t max_header = std::size_t{32} << 10;  ///< 431 past this.
  std::size_t max_body = std::size_t{16} << 20;    ///< 413 past this.
  std::size_t max_connections = 256;               ///< 429 past this.
  Millis request_timeout{30000};                   ///< From a request's first byte to its last; then 408.
  Millis idle_timeout{60000};                      ///< Between requests, and for each write.
  /// May be empty. Sees each request before its body is read; a response is sent in the handler's place.
  std::function<std::optional<HttpResponse>(const HttpRequest&)> screen;
  /// May be empty. Where it says yes, the handler is called once the head is in, and uses `read_body`.
  std::function<bool(const HttpRequest&)> streams_body;
};

/// Uses no CPU while idle.
class HttpServer {
 public:
  /// `listener` is any listening stream socket.
  static Result<HttpServer> start(Fd listener, HttpHandler handler, HttpServerOptions options = {});
  HttpServer(HttpServer&&) noexcept;
  ~HttpServer();

  /// Closes the listener and every connection, and waits for the handlers. The destructor does this too.
  void stop();

 private:
  class State;
  explicit HttpServer(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::net
