// The gateway as a client sees a Streamable HTTP server.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "gateway/relay/checkpoint.hpp"
#include "gateway/upstream/upstream.hpp"
#include "net/http/server.hpp"

namespace cofferdam::gateway {

/// Each `initialize` opens a session with a connection, or a server process, of its own. Requests that name
/// no session share one. Thread-safe.
class HttpFront {
 public:
  /// A further one takes the place of the one that was used longest ago.
  static constexpr std::size_t max_sessions = 16;

  HttpFront(Checkpoint& checkpoint, Connector connect);
  ~HttpFront();

  /// For requests that have passed `screen_request`.
  void handle(const net::HttpRequest& request, net::HttpResponder& responder);
  void announce_tools_changed();

 private:
  struct Session;
  using SessionPointer = std::shared_ptr<Session>;

  Status post(const net::HttpRequest& request, net::HttpResponder& responder);
  Status listen(const net::HttpRequest& request, net::HttpResponder& responder);
  Status end_session(const net::HttpRequest& request, net::HttpResponder& responder);
  Result<SessionPointer> open_session(const std::string& id);
  SessionPointer find_session(const std::string& id);

  Checkpoint& checkpoint_;
  const Connector connect_;
  std::mutex opening_;
  std::mutex mutex_;
  std::map<std::string, SessionPointer> sessions_;  ///< The shared one has the empty id.
  std::uint64_t uses_ = 0;
};

}  // namespace cofferdam::gateway
