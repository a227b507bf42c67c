// Where a command in the foreground runs: in our own session, or in the live run of another process.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "sandbox/sandbox.hpp"

namespace cofferdam::run {

class Site {
 public:
  virtual Result<sandbox::Terminal> open_terminal() = 0;
  virtual Result<sandbox::Process> start(const sandbox::Command& command) = 0;
  /// From the threads that relay it, one at a time.
  virtual void observe_output(std::string_view stream, std::string_view bytes) = 0;

  /// Whether the sandbox goes on after the command, so that what that has left behind may hold its streams
  /// open.
  [[nodiscard]] virtual bool outlasts_command() const = 0;
  [[nodiscard]] virtual bool is_out_of_time() const = 0;
  /// The command has ended, or must now.
  virtual void end(const sandbox::Process* running) = 0;
  /// Its input or output was lost.
  virtual void note_failure(const Error& error) = 0;

  /// Around the time in which our job is stopped. If the first fails, the job goes on.
  virtual Status suspend(const sandbox::Process& process) = 0;
  virtual void resume(const sandbox::Process& process) = 0;

 protected:
  ~Site() = default;
};

/// Runs `words` on our standard streams and terminal, with signals and job control. Returns the exit status.
Result<int> run_command(Site& site, const std::vector<std::string>& words);

}  // namespace cofferdam::run
