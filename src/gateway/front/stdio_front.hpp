// The gateway as a client sees a stdio server.
#pragma once

#include <memory>
#include <mutex>

#include "base/error.hpp"
#include "gateway/relay/checkpoint.hpp"
#include "gateway/relay/relay.hpp"
#include "gateway/upstream/upstream.hpp"

namespace cofferdam::gateway {

class StdioFront {
 public:
  /// Starts the server. `output` is borrowed.
  static Result<std::unique_ptr<StdioFront>> open(Checkpoint& checkpoint, const Connector& connect,
                                                  int output);

  /// Relays until `stop` is readable, or until `input` has ended and the server has answered. It is an error
  /// if the server goes first.
  Status serve(int input, int stop);
  /// Thread-safe.
  void announce_tools_changed() { relay_->announce_tools_changed(); }

 private:
  StdioFront(Checkpoint& checkpoint, int output) : checkpoint_(checkpoint), output_(output) {}
  void write(const Json& message);
  void take_line(std::optional<std::string_view> line);
  void drain(int stop, int closed);

  Checkpoint& checkpoint_;
  const int output_;
  std::mutex writing_;
  const Sink sink_ = [this](const Json& message) { write(message); };
  std::unique_ptr<Relay> relay_;
};

/// Passes messages between stdio and a server, judging nothing: the gateway is in front of it.
Status bridge(const Connector& connect, int input, int output);

}  // namespace cofferdam::gateway
