// The user's terminal while a command has it. The command gets a pseudo-terminal of the sandbox's own, so it
// can neither push input into the user's nor change its modes; ours only passes bytes.
#pragma once

#include <termios.h>

#include <optional>

#include <sys/ioctl.h>
#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "base/os/process.hpp"
#include "sandbox/sandbox.hpp"

namespace cofferdam::run {

class HostTerminal {
 public:
  /// `fd` is one of our standard streams. `inner` starts with its modes and size.
  HostTerminal(int fd, const sandbox::Terminal& inner);
  HostTerminal(const HostTerminal&) = delete;
  ~HostTerminal();

  /// Makes the terminal raw if it is our standard input and we are in its foreground. Returns whether it is.
  bool take();
  void give_back();
  winsize copy_size();

 private:
  void start_guardian();

  int fd_;
  int master_;
  termios original_{};
  termios raw_{};
  bool taken_ = false;
  Fd guardian_lifeline_;
  std::optional<Child> guardian_;
};

}  // namespace cofferdam::run
