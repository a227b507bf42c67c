#include "net/http/server.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "net/http/connection.hpp"

namespace cofferdam::net {

std::string_view HttpRequest::path() const {
  return std::string_view(target).substr(0, target.find('?'));
}

std::optional<std::string> HttpRequest::query(std::string_view name) const {
  const std::size_t mark = target.find('?');
  if (mark == std::string::npos) return std::nullopt;
  for (const std::string_view pair : split(std::string_view(target).substr(mark + 1), '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    if (percent_decode(pair.substr(0, equals)) != name) continue;
    return percent_decode(replace_all(pair.substr(std::min(equals + 1, pair.size())), "+", " "));
  }
  return std::nullopt;
}

HttpResponse HttpResponse::json(int status, const Json& value) {
  return content(status, "application/json", value.dump() + "\n");
}

HttpResponse HttpResponse::error(int status, std::string_view message) {
  return json(status, Json::object({{"error", message}}));
}

HttpResponse HttpResponse::content(int status, std::string type, std::string body) {
  HttpResponse response{status, {}, std::move(body)};
  response.headers.set("Content-Type", std::move(type));
  return response;
}

class HttpServer::State {
 public:
  State(Fd listener, Pipe stop, HttpHandler handler, HttpServerOptions options)
      : listener_(std::move(listener)),
        stop_(std::move(stop)),
        handler_(std::move(handler)),
        options_(std::move(options)),
        acceptor_([this] { accept_until_stopped(); }) {}

  ~State() {
    (void)write_all(stop_.write.get(), "x");
    acceptor_.join();
    listener_.reset();
    {
      const std::lock_guard lock(mutex_);
      for (const Connection& connection : connections_) {
        if (connection.stream) shutdown(connection.stream->fd(), SHUT_RDWR);
      }
    }
    for (Connection& connection : connections_) connection.thread.join();
  }

 private:
  struct Connection {
    std::optional<Stream> stream;  ///< Emptied, under the lock, when its thread is about to end.
    std::thread thread;
  };

  void accept_until_stopped() {
    std::array<pollfd, 2> waiting{{{listener_.get(), POLLIN, 0}, {stop_.read.get(), POLLIN, 0}}};
    for (;;) {
      if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
      if (waiting[1].revents != 0) return;
      Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (socket) {
        admit(std::move(socket));
      } else if (errno != EAGAIN && errno != ECONNABORTED) {
        // Out of descriptors, most likely: the listener stays readable, so pause rather than spin.
        wait_readable(stop_.read.get(), Millis(50));
      }
    }
  }

  void admit(Fd socket) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const std::lock_guard lock(mutex_);
    std::erase_if(connections_, [](Connection& connection) {
      if (!connection.stream) connection.thread.join();
      return !connection.stream;
    });
    if (connections_.size() >= options_.max_connections) return turn_away(Stream(std::move(socket)));
    Connection& connection = connections_.emplace_back();
    connection.stream.emplace(std::move(socket));
    try {
      connection.thread = std::thread([this, &connection] {
        serve_http_connection(*connection.stream, handler_, options_);
        const std::lock_guard ending(mutex_);
        connection.stream.reset();
      });
    } catch (const std::system_error&) {
      turn_away(std::move(*connection.stream));
      connections_.pop_back();
    }
  }

  /// Must not wait, so a TLS client is only hung up on.
  void turn_away(Stream stream) const {
    if (options_.tls) return;
    HttpResponse response = HttpResponse::error(429, "the server has too many connections");
    response.headers.set("Retry-After", "1");
    (void)stream.write(format_last_response(response), Millis(0));
    stream.finish_writing();
    (void)stream.read(Millis(0));
  }

  Fd listener_;
  Pipe stop_;
  HttpHandler handler_;
  HttpServerOptions options_;
  std::mutex mutex_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

Result<HttpServer> HttpServer::start(Fd listener, HttpHandler handler, HttpServerOptions options) {
  TRY(set_nonblocking(listener.get()));
  Pipe stop = TRY(make_pipe());
  try {
    return HttpServer(std::make_unique<State>(std::move(listener), std::move(stop), std::move(handler),
                                              std::move(options)));
  } catch (const std::system_error& error) {
    return fail("cannot start the server's thread: {}", error.what());
  }
}

HttpServer::HttpServer(std::unique_ptr<State> state) : state_(std::move(state)) {}
HttpServer::HttpServer(HttpServer&&) noexcept = default;
HttpServer::~HttpServer() = default;

void HttpServer::stop() {
  state_.reset();
}

}  // namespace cofferdam::net
