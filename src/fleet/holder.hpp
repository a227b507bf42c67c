// A run in a process of its own, as its parent sees it. A process can hold only one `run::Session`, so the
// service and `batch` start a holder for each sandbox. A holder is a fresh copy of the program, which knows
// nothing of other users, and it ends its run when its parent dies.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ipc/channel.hpp"
#include "base/os/environment.hpp"
#include "base/os/process.hpp"
#include "fleet/command.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::fleet {

/// Thread-safe.
class Holder {
 public:
  /// Returns once the gate has spoken. A gate that refuses is no error: see `refusal`.
  static Result<std::shared_ptr<Holder>> start(const Launch& launch, const Environment& host);
  Holder(Child child, Channel channel, Opened opened);
  ~Holder();

  [[nodiscard]] const std::string& run() const { return opened_.run; }
  /// `gate::Report::to_json`.
  [[nodiscard]] const Json& gate() const { return opened_.gate; }
  /// Why no command may start; empty if the gate passed.
  [[nodiscard]] const std::string& refusal() const { return opened_.refusal; }
  /// Whether the run is over: closed, stopped by an alarm, or at its time limit.
  [[nodiscard]] bool ended() const;

  /// Returns once the command has been started. One that cannot be found or run says so, and exits with 127
  /// or 126.
  Result<std::shared_ptr<Command>> spawn(const Execution& execution);
  /// The same, with a borrowed descriptor for its input.
  Result<std::shared_ptr<Command>> spawn(const Execution& execution, int input, Fd writing_end = Fd());
  /// A TCP connection to a port inside. If nothing listens there, the error's code is ECONNREFUSED.
  Result<Fd> connect(std::uint16_t port);
  /// Runs a command to its end. A hang-up on the socket `caller` kills it.
  Result<Completion> execute(const Execution& execution, const OutputSink& sink, int caller = -1);
  /// Ends the run and waits until nothing of it is left. Later calls give the same answer.
  Closing close(int exit_code = 0);

 private:
  /// Sends `order` with a new channel and `input`, if there is one, and returns our end of that channel.
  template <class Order>
  Result<Channel> order(const Order& order, int input);

  Child child_;
  Channel channel_;
  const Opened opened_;
  std::mutex mutex_;
  std::optional<Closing> closing_;
};

}  // namespace cofferdam::fleet
