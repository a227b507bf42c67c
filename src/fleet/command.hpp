// A command in a held run, as the holder's parent sees it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include <poll.h>
#include "base/ipc/channel.hpp"
#include "fleet/launch.hpp"

namespace cofferdam::fleet {

/// Gets "stdout" or "stderr", and some bytes. An error kills the command.
using OutputSink = std::function<Status(std::string_view stream, std::string_view bytes)>;

/// The error for whatever is asked of a run that is over. Its code is EBUSY.
Failure sandbox_has_ended();

/// One thread calls `follow`, and any may call the rest. Destroying it kills a command that still runs, with
/// all that it started.
class Command {
 public:
  /// `input` may be empty. With `terminal` it is the master.
  Command(Channel channel, Fd input, bool terminal);

  /// Passes on the output, and returns at the command's end. A hang-up on the socket `caller` kills it.
  /// With POLLHUP for `hang_up`, a caller may end its input and go on reading.
  Result<Completion> follow(const OutputSink& sink, int caller = -1, short hang_up = POLLRDHUP);
  /// Waits while the command does not read, but not past its end or a hang-up on `caller`. If nothing will
  /// read it any more, the error's code is EPIPE.
  Status write_input(std::string_view bytes, int caller = -1);
  /// The command reads the end of its input. A terminal gets its end-of-file character, and stays open.
  void close_input();
  void signal(int number, sandbox::protocol::Reach reach = sandbox::protocol::Reach::group);
  Status resize(TerminalSize size);

 private:
  Result<Completion> follow_progress(const OutputSink& sink, pollfd caller);
  std::shared_ptr<const Fd> input();
  void send(const sandbox::protocol::Signal& order);

  Channel channel_;
  const bool terminal_;
  std::mutex mutex_;
  std::shared_ptr<const Fd> input_;
};

}  // namespace cofferdam::fleet
