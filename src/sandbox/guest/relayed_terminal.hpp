// A terminal of the second kernel's own, whose bytes a child passes to and from the host's.
#pragma once

#include <span>
#include "base/os/fd.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::guest {

class TerminalRelay {
 public:
  /// Replaces `outer`, and those of `streams` that are it, by the new terminal.
  static Result<TerminalRelay> start(const protocol::RelayedTerminal& terms, Fd& outer,
                                     std::span<Fd> streams);

  /// Bytes pass from now on.
  void follow(pid_t command) const;
  /// Returns once what the command has written so far is out.
  void finish();

 private:
  pid_t child_ = -1;
  Fd running_;
};

}  // namespace cofferdam::sandbox::guest
