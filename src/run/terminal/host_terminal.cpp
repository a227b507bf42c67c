#include "run/terminal/host_terminal.hpp"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace cofferdam::run {
namespace {

bool in_foreground(int terminal) {
  const pid_t group = tcgetpgrp(terminal);
  return group < 0 || group == getpgrp();  // A terminal that is not our controlling one has no background.
}

}  // namespace

HostTerminal::HostTerminal(int fd, const sandbox::Terminal& inner) : fd_(fd), master_(inner.master.get()) {
  // In the background, the modes would be those of the shell's line editor.
  termios modes{};
  tcgetattr(in_foreground(fd) ? fd : inner.slave.get(), &modes);
  // Where our terminal goes on translating newlines, the inner one must not as well.
  if (fd != STDIN_FILENO || isatty(STDOUT_FILENO) == 0) modes.c_oflag &= ~OPOST;
  tcsetattr(inner.slave.get(), TCSANOW, &modes);
  copy_size();
}

HostTerminal::~HostTerminal() {
  give_back();
}

bool HostTerminal::take() {
  if (fd_ != STDIN_FILENO || !in_foreground(fd_)) return false;
  if (!taken_) {
    if (tcgetattr(fd_, &original_) != 0) return false;
    raw_ = original_;
    cfmakeraw(&raw_);
    // Others in our pipeline write to the terminal too.
    if (isatty(STDOUT_FILENO) == 0) raw_.c_oflag = original_.c_oflag;
    if (!guardian_) start_guardian();
  }
  taken_ = tcsetattr(fd_, TCSADRAIN, &raw_) == 0;
  copy_size();
  return taken_;
}

void HostTerminal::give_back() {
  if (std::exchange(taken_, false) && in_foreground(fd_)) tcsetattr(fd_, TCSADRAIN, &original_);
}

winsize HostTerminal::copy_size() {
  winsize size{};
  if (ioctl(fd_, TIOCGWINSZ, &size) == 0) ioctl(master_, TIOCSWINSZ, &size);
  return size;
}

/// A process that waits for our death, however sudden, and then restores the modes if they are still raw.
void HostTerminal::start_guardian() {
  auto lifeline = make_pipe();
  const pid_t pid = lifeline ? fork() : -1;
  if (pid < 0) return;
  if (pid == 0) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    dup2(lifeline->read.get(), STDOUT_FILENO);
    syscall(SYS_close_range, STDERR_FILENO, ~0U, 0);
    char nothing = 0;
    termios modes{};
    if (read(STDOUT_FILENO, &nothing, 1) == 0 && tcgetattr(fd_, &modes) == 0 && modes.c_lflag == raw_.c_lflag)
      tcsetattr(fd_, TCSANOW, &original_);
    _exit(0);
  }
  guardian_lifeline_ = std::move(lifeline->write);
  if (auto child = Child::adopt(pid)) guardian_.emplace(std::move(*child));
}

}  // namespace cofferdam::run
