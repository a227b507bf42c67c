// A terminal of the second kernel's own, whose bytes a relay passes to and from the host's.
#pragma once

#include <span>
#include "base/os/fd.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox::guest {

/// Only a member of the command's session can learn which job has the terminal, and gVisor sends that job no
/// signal itself. So the command's process starts the relay, and leaves it for the guest to reap.
/// One that was not opened does nothing.
class TerminalRelay {
 public:
  /// Replaces `outer`, and those of `streams` that are it, by the new terminal.
  static Result<TerminalRelay> open(const protocol::RelayedTerminal& terms, Fd& outer, std::span<Fd> streams);

  /// In the command's process, once `terminal` is its controlling one.
  [[nodiscard]] Status start(int terminal) const;
  /// In the guest, once the command's process has closed its other descriptors.
  void follow();
  void resize(protocol::WindowSize size) const;
  /// Returns once what the command has written so far is out.
  void finish();

 private:
  Fd inner_;
  Fd outer_;
  Fd guests_end_;  ///< Takes the relay's id, and gives it sizes.
  Fd relays_end_;
  pid_t relay_ = -1;
};

}  // namespace cofferdam::sandbox::guest
