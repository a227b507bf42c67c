// The gateway, as the supervisor holds it: a confined worker that speaks MCP with clients and servers, and
// takes hook events. docs/reference/mcp.md says how it works, and gateway/relay/relay.hpp is the place to
// start reading its inside.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/worker/landlock.hpp"
#include "gateway/link/protocol.hpp"
#include "gateway/upstream/upstream.hpp"

namespace cofferdam::gateway {

struct Setup {
  protocol::Serve serve;
  std::vector<ServerStarter> starters;  ///< One for each server; none if `serve` has a remote one.
  std::vector<int> ends;                ///< The listener, or the client's input and output.
  std::vector<Grant> certificates;      ///< What a remote server is checked against.
  std::optional<HookOptions> hook;      ///< For `Serve::takes_hooks`.
  /// May be empty. Called on a thread of the gateway's if the worker crashes, or says what it must not.
  std::function<void(Error)> lost;
};

/// Thread-safe.
class Gateway {
 public:
  /// Returns once clients are served. `services` and the starters must outlive it.
  static Result<std::unique_ptr<Gateway>> start(Services services, Setup setup);
  ~Gateway();

  void announce_tools_changed();
  /// To be called whenever the run's secrets change. It may outlive the gateway.
  [[nodiscard]] std::function<void()> secrets_listener() const;

  /// Readable once the worker has ended by itself: its client has gone, or it was lost.
  [[nodiscard]] int ended_fd() const;
  /// Closes the authority, ends the sessions and the servers, and records all that the worker has noted. An
  /// error says why it had ended before.
  Status close();

 private:
  class State;
  explicit Gateway(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::gateway
