// A tool server's sandbox. A process holds one Session at most, so each has a process of our own program,
// which starts the server inside as often as the gateway asks.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/ipc/channel.hpp"
#include "base/os/environment.hpp"
#include "base/os/process.hpp"
#include "config/sections/tools_section.hpp"
#include "gateway/upstream/upstream.hpp"
#include "run/context/context.hpp"

namespace cofferdam::run {

/// The supervisor's end. Destroying it ends the sandbox; so does the supervisor's death.
class ToolSandbox {
 public:
  /// Returns at once, while the sandbox is being built.
  static Result<std::unique_ptr<ToolSandbox>> launch(const config::ToolServer& server, const Context& parent);
  ToolSandbox(Channel channel, Child keeper) : channel_(std::move(channel)), keeper_(std::move(keeper)) {}
  ~ToolSandbox();

  /// Waits for the sandbox's own gate, and returns the id of its run. An error says why it did not pass.
  Result<std::string> await_gate();
  /// Thread-safe, and usable while this lives.
  gateway::ServerStarter starter();

 private:
  std::mutex mutex_;
  Channel channel_;
  Child keeper_;
};

}  // namespace cofferdam::run
