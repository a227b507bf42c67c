// One run, from launch to the last ledger entry. The command line, `batch`, `serve` and `drill` all use it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "gate/report.hpp"
#include "run/context/context.hpp"
#include "run/context/part.hpp"
#include "run/context/request.hpp"
#include "sandbox/sandbox.hpp"

namespace cofferdam::ledger {
struct RunAccount;
}

namespace cofferdam::run {

inline constexpr int exit_time_limit = 124;
inline constexpr int exit_not_started = 125;
/// How long a command may take to end after a hang-up, a request to end, or the time limit.
inline constexpr Millis grace_period(2000);

class AuthorityPart;

using PartMaker = std::function<std::unique_ptr<Part>(Context&)>;

/// A process holds at most one, and makes it on its main thread before it has any other: to hold many runs,
/// start a process for each. Thread-safe once open.
class Session {
 public:
  /// Builds the sandbox and runs the gate. A gate that refuses is no error: see `report`.
  /// `extra` makes one more part, which acts last.
  static Result<Session> open(Request request, Environment host, const PartMaker& extra = nullptr);
  Session(Session&&) noexcept;
  ~Session();

  [[nodiscard]] Context& context();
  [[nodiscard]] AuthorityPart& authority();
  [[nodiscard]] const gate::Report& report() const;

  /// Both refuse unless the gate passed.
  Result<sandbox::Process> start(const sandbox::Command& command);
  Result<sandbox::Process> transfer(const sandbox::protocol::Transfer& order, int content);
  /// Whoever relays a command's output passes it here too, as evidence.
  void observe_output(std::string_view stream, std::string_view bytes);
  /// What its events add up to so far.
  [[nodiscard]] ledger::RunAccount account() const;

  /// Why the run was stopped, if it was.
  [[nodiscard]] std::optional<Error> stop_reason() const;
  /// Whether `[limits] time` has passed since the gate did. Commands are then asked to end, and the run is
  /// stopped within the grace period.
  [[nodiscard]] bool out_of_time() const;
  /// The key of [limits] that explains why a command ended with `exit_code`; empty if none does.
  /// It counts the disk once more, and stops the run if that is full.
  std::string limit_behind(int exit_code);

  /// Ends the sandbox, lets the parts finish and records `exit_code`. An error means that something is left
  /// undone, such as changes that could not be applied; `ending` is filled in either way.
  Status close(int exit_code, Ending& ending);

 private:
  class State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// `cofferdam run`: opens a session, runs `request.command` on our standard streams and terminal,
/// prints the gate's line and the summary, and returns the exit status.
Result<int> run_in_foreground(Request request, const Environment& host, const PartMaker& extra = nullptr);

/// `cofferdam exec`: runs `words` likewise, in the live run `run` of another process.
Result<int> exec_in_foreground(const std::string& run, const std::vector<std::string>& words,
                               const Environment& host);

}  // namespace cofferdam::run
