// A blocking HTTP/1.1 client for our own calls: alerts, planners, token refresh, tool servers. It is libcurl,
// with a connection for each request. It follows no redirect and asks for no compression.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "net/http/headers.hpp"
#include "net/sockets.hpp"
#include "net/tls/stream.hpp"

namespace cofferdam::net {

inline constexpr std::size_t max_reply_header = std::size_t{64} << 10;

struct HttpCall {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;  ///< Host and User-Agent are added if absent; framing is always ours.
  std::string body;
};

struct HttpReply {
  int status = 0;
  HttpHeaders headers;
  std::string body;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

struct HttpClientOptions {
  TlsTrust trust;
  /// The host's variables, for https_proxy, http_proxy and no_proxy (in either case), SSL_CERT_FILE and
  /// SSL_CERT_DIR. Loopback is never reached through a proxy.
  Variables variables;
  /// From "host:port" to the address that is dialled in its place, with no proxy.
  std::map<std::string, HostPort, std::less<>> connect_to;
  Millis timeout{30000};                         ///< For the whole exchange.
  std::size_t max_body = std::size_t{16} << 20;  ///< Of a reply that is not streamed.
};

/// Takes a reply as it arrives. Either function ends the exchange, with no error, by returning false.
struct HttpReceiver {
  std::function<bool(const HttpReply&)> head;  ///< May be empty. The reply has no body yet.
  std::function<bool(std::string_view)> data;  ///< If empty, the body is collected in the reply.
  /// May be empty. Gets a socket when the exchange begins, and -1 before that is closed. Another thread can
  /// end the exchange by calling shutdown(2) on it.
  std::function<void(int)> socket;
};

/// Thread-safe. Its first call loads libcurl. Errors name the server and never the path,
/// which may be a secret, as a webhook's is. Any status is a reply, not an error.
class HttpClient {
 public:
  explicit HttpClient(HttpClientOptions options = {});
  [[nodiscard]] Result<HttpReply> send(const HttpCall& call, const HttpReceiver& receiver = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Reads one reply to a request that the caller wrote itself. `method` tells whether a body can follow.
Result<HttpReply> read_http_reply(Stream& stream, std::string_view method, Millis timeout,
                                  std::size_t max_body = std::size_t{16} << 20,
                                  const HttpReceiver& receiver = {});

}  // namespace cofferdam::net
