// Connections to upstreams: how they are made, and the pool that keeps them for the next request.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/io/socket.hpp"
#include "broker/io/stream.hpp"
#include "broker/state/hub.hpp"
#include "broker/upstream/resolver.hpp"

namespace cofferdam::broker {

/// Requests with equal targets may share connections.
struct Target {
  policy::Destination destination;
  bool wants_http2 = false;
  bool may_be_private = false;

  [[nodiscard]] std::string key() const;
};

/// A connection that the pool can hand requests to.
class Upstream {
 public:
  /// Becomes the stream's server, unless it is busy or worn out.
  virtual bool take(const std::shared_ptr<Stream>& stream) = 0;

 protected:
  ~Upstream() = default;
};

class Upstreams {
 public:
  Upstreams(const Options& given, Resolver& names) : options(given), resolver(names) {}

  /// Gives the stream a server: a pooled connection unless `fresh`, a new one, or in a rehearsal the sink.
  void send(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target, bool fresh);

  /// False if the pool is full. A connection must withdraw before it is destroyed.
  bool offer(const std::string& key, Upstream& upstream);
  void withdraw(const std::string& key, Upstream& upstream);

  const Options& options;
  Resolver& resolver;

 private:
  std::map<std::string, std::vector<Upstream*>> pool_;
  std::size_t pooled_ = 0;
};

/// What plain HTTP must add to each request when it goes through a proxy.
struct ViaProxy {
  std::string header_lines;
};

/// Refuses if the way there leads through a proxy whose password was revoked. Open tunnels must ask too.
Judged<void> check_proxy_secret(const Hub& hub, const policy::Destination& destination);

/// Each of these becomes the server of `stream`.
void start_dial(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target);
void start_sink(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target);
void start_http1_client(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target,
                        std::unique_ptr<Socket> socket, std::optional<ViaProxy> proxy);
void start_http2_client(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target,
                        std::unique_ptr<Socket> socket);

}  // namespace cofferdam::broker
