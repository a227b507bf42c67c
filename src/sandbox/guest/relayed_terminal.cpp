#include "sandbox/guest/relayed_terminal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#include <csignal>
#include <cstdlib>
#include "base/os/files.hpp"
#include "base/os/process.hpp"

namespace cofferdam::sandbox::guest {
namespace {

/// No terminal holds more, and a job in the background could write for ever.
constexpr std::size_t most_output_at_end = std::size_t{1} << 20;

void signal_foreground(int terminal, int number) {
  if (const pid_t group = tcgetpgrp(terminal); group > 1) kill(-group, number);
}

/// Debian 12's gVisor makes no signal of Ctrl-C and its like.
void raise_typed_signals(int terminal, std::string& typed) {
  termios modes{};
  if (tcgetattr(terminal, &modes) != 0 || (modes.c_lflag & ISIG) == 0) return;
  for (const auto& [key, number] : {std::pair(VINTR, SIGINT), {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}}) {
    if (modes.c_cc[key] != 0 && std::erase(typed, static_cast<char>(modes.c_cc[key])) > 0)
      signal_foreground(terminal, number);
  }
}

/// False once the command has ended.
bool take_new_size(int guest, int terminal) {
  winsize wanted{};
  winsize before{};
  if (read(guest, &wanted, sizeof wanted) != sizeof wanted) return false;
  ioctl(terminal, TIOCGWINSZ, &before);
  if (wanted.ws_row == before.ws_row && wanted.ws_col == before.ws_col) return true;
  ioctl(terminal, TIOCSWINSZ, &wanted);
  signal_foreground(terminal, SIGWINCH);
  return true;
}

void pass_bytes(int inner, int terminal, int outer, int guest) {
  for (std::string typed;;) {
    pollfd watched[] = {{inner, static_cast<short>(typed.empty() ? POLLIN : POLLIN | POLLOUT), 0},
                        {typed.empty() ? outer : -1, POLLIN, 0},
                        {guest, POLLIN, 0}};
    poll(watched, 3, -1);
    if (watched[2].revents != 0 && !take_new_size(guest, terminal)) break;
    if ((watched[0].revents & POLLIN) != 0 && !write_all(outer, read_some(inner).value_or(""))) return;
    if (watched[1].revents != 0) {
      typed = read_some(outer).value_or("");
      if (typed.empty()) return;
      raise_typed_signals(terminal, typed);
    }
    if (!typed.empty()) typed.erase(0, std::max<ssize_t>(write(inner, typed.data(), typed.size()), 0));
  }
  for (std::size_t passed = 0; passed < most_output_at_end && wait_readable(inner, Millis(0));) {
    const std::string bytes = read_some(inner).value_or("");
    if (bytes.empty() || !write_all(outer, bytes)) return;
    passed += bytes.size();
  }
}

}  // namespace

Result<TerminalRelay> TerminalRelay::open(const protocol::RelayedTerminal& terms, Fd& outer,
                                          std::span<Fd> streams) {
  TerminalRelay relay;
  relay.inner_ = TRY(open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK));
  unsigned number = 0;
  if (unlockpt(relay.inner_.get()) != 0 || ioctl(relay.inner_.get(), TIOCGPTN, &number) != 0)
    return fail_errno("cannot open a terminal");
  Fd slave = TRY(open_file(fmt::format("/dev/pts/{}", number), O_RDWR | O_NOCTTY));
  const winsize size{terms.rows, terms.columns};
  ioctl(slave.get(), TIOCSWINSZ, &size);
  if (termios modes{}; !terms.translates_output && tcgetattr(slave.get(), &modes) == 0) {
    modes.c_oflag &= ~OPOST;
    tcsetattr(slave.get(), TCSANOW, &modes);
  }
  std::tie(relay.guests_end_, relay.relays_end_) = TRY(make_socket_pair());
  for (const int stream : terms.streams) streams[stream] = TRY(duplicate(slave.get()));
  relay.outer_ = std::exchange(outer, std::move(slave));
  return relay;
}

Status TerminalRelay::start(int terminal) const {
  if (!relays_end_) return {};
  const pid_t middle = fork();
  if (middle == 0) {
    // In a group of its own, which no signal for a job reaches.
    const pid_t relay = setpgid(0, 0) == 0 ? fork() : -1;
    if (relay != 0) _exit(relay > 0 && write(relays_end_.get(), &relay, sizeof relay) > 0 ? 0 : 1);
    close_other_descriptors({inner_.get(), terminal, outer_.get(), relays_end_.get()});
    pass_bytes(inner_.get(), terminal, outer_.get(), relays_end_.get());
    _exit(0);
  }
  int status = 0;
  if (middle < 0 || waitpid(middle, &status, 0) != middle || status != 0)
    return fail("cannot relay the terminal");
  return {};
}

void TerminalRelay::follow() {
  if (!guests_end_) return;
  for (Fd* given : {&inner_, &outer_, &relays_end_}) given->reset();
  recv(guests_end_.get(), &relay_, sizeof relay_, MSG_DONTWAIT);
}

void TerminalRelay::resize(protocol::WindowSize size) const {
  const winsize window{size.rows, size.columns};
  if (guests_end_) send(guests_end_.get(), &window, sizeof window, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void TerminalRelay::finish() {
  guests_end_.reset();
  if (relay_ > 0) waitpid(relay_, nullptr, WUNTRACED);
}

}  // namespace cofferdam::sandbox::guest
