// One command in a holder: a thread that starts it, and passes its output to the caller and to the run.
#pragma once

#include <array>
#include <future>

#include "base/ipc/channel.hpp"
#include "fleet/launch.hpp"
#include "run/session.hpp"

namespace cofferdam::fleet {

/// Sends the caller each `ExecutionProgress`. If the caller hangs up first, the command is killed. What the
/// command left in the background may go on printing: that is read as evidence and dropped.
class Relay {
 public:
  Relay(run::Session& session, Execution execution, Fd input, Channel caller);
  /// Waits for the command and all that holds its output, so end the sandbox first.
  ~Relay();

  [[nodiscard]] bool finished() const;

 private:
  Result<Completion> follow_command(const Execution& execution, Fd input);
  Result<sandbox::Process> start_command(const Execution& execution, Fd input);
  std::size_t pass_on(std::size_t stream, bool to_caller);
  void pass_on_buffered();
  void drop_the_rest();

  run::Session& session_;
  Channel caller_;
  std::array<Fd, 2> outputs_;
  std::future<void> thread_;
};

}  // namespace cofferdam::fleet
