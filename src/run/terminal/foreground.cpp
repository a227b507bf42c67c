// One command on our own streams, with signals and job control.

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "run/session.hpp"
#include "run/terminal/streams.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::run {
namespace {

/// A shell sends no signal when it brings a running job to the foreground.
constexpr Millis foreground_check(250);

// A handler can reach nothing but a global.
volatile std::sig_atomic_t signal_pipe = -1;

void pass_signal_to_pipe(int number) {
  const int saved = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = write(signal_pipe, &byte, 1);
  errno = saved;
}

/// The handlers stay until the run is closed, so that a late Ctrl-C cannot interrupt the applying of changes.
Result<int> catch_signals() {
  Pipe pipe = TRY(make_pipe());
  TRY(set_nonblocking(pipe.write.get()));
  signal_pipe = pipe.write.release();
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Started by nohup.
    action.sa_handler = pass_signal_to_pipe;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
  return pipe.read.release();
}

class Foreground {
 public:
  Foreground(Site& site, Streams& streams, sandbox::Process process)
      : site_(site), streams_(streams), process_(std::move(process)) {}

  int supervise(int signals) {
    bool has_terminal = streams_.resume();
    while (true) {
      pollfd watched[] = {{process_.fd(), POLLIN, 0}, {signals, POLLIN, 0}};
      poll(watched, 2, static_cast<int>(patience(has_terminal).count()));
      if (watched[0].revents != 0) {
        if (const auto status = process_.next()) return finish(*status, signals);
        if (streams_.terminal() != nullptr) suspend();
      }
      if (watched[1].revents != 0) {
        for (const char number : read_some(signals).value_or("")) on_signal(number);
      }
      if (!has_terminal || watched[1].revents != 0) {
        has_terminal = streams_.resume();
        pass_size();
      }
      if (grace_ && grace_->passed()) site_.end(&process_);
    }
  }

 private:
  [[nodiscard]] Millis patience(bool has_terminal) const {
    const Millis wait = has_terminal ? Millis(INT32_MAX) : foreground_check;
    return grace_ ? std::min(wait, grace_->remaining()) : wait;
  }

  int finish(ExitStatus status, int signals) {
    const bool late = site_.is_out_of_time();
    Status delivered = await_output(signals);
    if (delivered) delivered = streams_.outcome();
    if (!delivered) site_.note_failure(delivered.error());
    if (delivered && process_.failure()) site_.note_failure(*process_.failure());
    if (late) return exit_time_limit;
    return status.ok() && !delivered ? exit_not_started : status.shell_code();
  }

  /// Waits for a slow reader as any program would, unless we have been asked to end.
  Status await_output(int signals) {
    const int delivered = streams_.drain();
    const Deadline last_chance(grace_period);
    for (bool hurried = grace_ || site_.is_out_of_time(); !hurried || !last_chance.passed();) {
      pollfd watched[] = {{delivered, POLLIN, 0}, {signals, POLLIN, 0}};
      poll(watched, 2, hurried ? static_cast<int>(last_chance.remaining().count()) : -1);
      if (watched[0].revents != 0) return {};
      const std::string numbers = watched[1].revents != 0 ? read_some(signals).value_or("") : "";
      hurried = hurried || numbers.find_first_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM}) != std::string::npos;
    }
    return fail("the last of the output was not read, and is lost");
  }

  /// It may also have changed while we were stopped or in the background, when no signal says so.
  void pass_size() {
    if (streams_.terminal() == nullptr) return;
    const winsize size = streams_.terminal()->copy_size();
    process_.signal({.size = {{size.ws_row, size.ws_col}}});
  }

  void ask_to_end(int number) {
    process_.signal(number);
    process_.signal(SIGCONT);
    if (!grace_) grace_.emplace(grace_period);
  }

  void on_signal(int number) {
    if (number == SIGHUP || number == SIGTERM) return ask_to_end(number);
    if (number == SIGTSTP) return suspend();
    if (number == SIGCONT) return;
    if (number == SIGWINCH && streams_.terminal() != nullptr) return;
    process_.signal(number);
  }

  /// Stops our job as the command was stopped.
  void suspend() {
    if (!site_.suspend(process_)) return;
    if (HostTerminal* terminal = streams_.terminal()) terminal->give_back();
    // Unlike SIGSTOP, this is ignored when no shell is there to continue us.
    const auto handler = std::signal(SIGTSTP, SIG_DFL);
    kill(isatty(STDIN_FILENO) == 1 ? 0 : getpid(), SIGTSTP);
    (void)std::signal(SIGTSTP, handler);
    streams_.resume();
    site_.resume(process_);
  }

  Site& site_;
  Streams& streams_;
  sandbox::Process process_;
  std::optional<Deadline> grace_;
};

}  // namespace

Result<int> run_command(Site& site, const std::vector<std::string>& words) {
  const int signals = TRY(catch_signals());
  Streams streams(site);
  return Foreground(site, streams, TRY(streams.start(words))).supervise(signals);
}

}  // namespace cofferdam::run
