// One command in a holder: a thread that starts it, and passes its output to the caller and to the run.
#pragma once

#include <array>
#include <future>

#include "base/ipc/channel.hpp"
#include "fleet/launch.hpp"
#include "run/session.hpp"

namespace cofferdam::fleet {

/// Sends the caller each `ExecutionProgress`, and passes its signals in. If the caller hangs up first or the
/// time runs out, the command is killed with all that it started. Otherwise, what the command left in the
/// background may go on printing: that is read as evidence and dropped.
class Relay {
 public:
  Relay(run::Session& session, Execution execution, Fd input, Channel caller);
  /// Waits for the command and all that holds its output, so end the sandbox first.
  ~Relay();

  [[nodiscard]] bool finished() const;

 private:
  Result<Completion> follow_command(const Execution& execution, Fd input);
  Result<sandbox::Process> start_command(const Execution& execution, Fd input);
  Result<sandbox::Process> start_transfer(const sandbox::protocol::Transfer& order, Fd input);
  Result<sandbox::Process> start_on_terminal(sandbox::Command command, TerminalSize size);
  [[nodiscard]] Completion completion_of(const sandbox::Process& process, ExitStatus status) const;
  void finish_conversion(Completion& end);
  std::size_t pass_on(std::size_t stream, bool to_caller);
  void pass_on_buffered();
  void drop_the_rest();

  run::Session& session_;
  Channel caller_;
  std::array<Fd, 2> outputs_;
  std::future<Status> conversion_;  ///< Of a transfer's archive.
  std::future<void> thread_;
};

}  // namespace cofferdam::fleet
