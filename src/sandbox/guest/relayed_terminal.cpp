#include "sandbox/guest/relayed_terminal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#include <csignal>
#include <cstdlib>
#include "base/os/files.hpp"
#include "base/os/process.hpp"

namespace cofferdam::sandbox::guest {
namespace {

/// Debian 12's gVisor makes no signal of Ctrl-C and its like.
void raise_typed_signals(int slave, pid_t command, std::string& typed) {
  termios modes{};
  if (tcgetattr(slave, &modes) != 0 || (modes.c_lflag & ISIG) == 0) return;
  for (const auto& [key, number] : {std::pair(VINTR, SIGINT), {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}}) {
    if (modes.c_cc[key] == 0 || std::erase(typed, static_cast<char>(modes.c_cc[key])) == 0) continue;
    // Only the first terminal is the guest's, and so ours to ask.
    const pid_t group = tcgetpgrp(slave);
    kill(group > 1 ? -group : -command, number);
  }
}

void pass_bytes(int inner, int slave, int outer, int running) {
  pid_t command = 0;
  if (read(running, &command, sizeof command) != sizeof command) return;
  std::string typed;
  for (;;) {
    pollfd watched[] = {{inner, static_cast<short>(typed.empty() ? POLLIN : POLLIN | POLLOUT), 0},
                        {typed.empty() ? outer : -1, POLLIN, 0},
                        {running, POLLIN, 0}};
    poll(watched, 3, -1);
    if ((watched[0].revents & POLLIN) != 0) {
      if (!write_all(outer, read_some(inner).value_or(""))) return;
    } else if (watched[2].revents != 0) {
      return;
    }
    if (watched[1].revents != 0) {
      typed = read_some(outer).value_or("");
      if (typed.empty()) return;
      raise_typed_signals(slave, command, typed);
    }
    if (!typed.empty()) typed.erase(0, std::max<ssize_t>(write(inner, typed.data(), typed.size()), 0));
  }
}

}  // namespace

Result<TerminalRelay> TerminalRelay::start(const protocol::RelayedTerminal& terms, Fd& outer,
                                           std::span<Fd> streams) {
  const Fd master = TRY(open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK));
  unsigned number = 0;
  if (unlockpt(master.get()) != 0 || ioctl(master.get(), TIOCGPTN, &number) != 0)
    return fail_errno("cannot open a terminal");
  Fd slave = TRY(open_file(fmt::format("/dev/pts/{}", number), O_RDWR | O_NOCTTY));
  const winsize size{terms.rows, terms.columns};
  ioctl(master.get(), TIOCSWINSZ, &size);
  if (termios modes{}; !terms.translates_output && tcgetattr(slave.get(), &modes) == 0) {
    modes.c_oflag &= ~OPOST;
    tcsetattr(slave.get(), TCSANOW, &modes);
  }
  ioctl(slave.get(), TIOCSCTTY, 0);
  Pipe running = TRY(make_pipe());
  TerminalRelay relay;
  relay.child_ = fork();
  if (relay.child_ < 0) return fail_errno("cannot relay the terminal");
  if (relay.child_ == 0) {
    close_other_descriptors({master.get(), slave.get(), outer.get(), running.read.get()});
    pass_bytes(master.get(), slave.get(), outer.get(), running.read.get());
    _exit(0);
  }
  relay.running_ = std::move(running.write);
  for (const int stream : terms.streams) streams[stream] = TRY(duplicate(slave.get()));
  outer = std::move(slave);
  return relay;
}

void TerminalRelay::follow(pid_t command) const {
  if (running_)
    std::ignore = write_all(running_.get(), {reinterpret_cast<const char*>(&command), sizeof command});
}

void TerminalRelay::finish() {
  running_.reset();
  if (child_ > 0) waitpid(child_, nullptr, WUNTRACED);
}

}  // namespace cofferdam::sandbox::guest
