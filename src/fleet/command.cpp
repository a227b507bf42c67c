#include "fleet/command.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "base/ipc/messages.hpp"

namespace cofferdam::fleet {
namespace {

Result<std::string> read_output(const Channel& channel, std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const std::string more = read_some(channel.fd(), size - bytes.size()).value_or("");
    if (more.empty()) return sandbox_has_ended();
    bytes += more;
  }
  return bytes;
}

}  // namespace

Failure sandbox_has_ended() {
  return Failure(Error{"the sandbox stopped before the command ended", Fault::refused, EBUSY});
}

Command::Command(Channel channel, Fd input, bool terminal)
    : channel_(std::move(channel)), terminal_(terminal) {
  if (input && set_nonblocking(input.get())) input_ = std::make_shared<const Fd>(std::move(input));
}

Result<Completion> Command::follow(const OutputSink& sink, int caller, short hang_up) {
  Result<Completion> end = follow_progress(sink, {caller, hang_up, 0});
  // The holder takes this for a hang-up, and so does a thread that waits to write.
  shutdown(channel_.fd(), SHUT_RDWR);
  const std::lock_guard lock(mutex_);
  input_.reset();
  return end;
}

Result<Completion> Command::follow_progress(const OutputSink& sink, pollfd caller) {
  std::array<pollfd, 2> waiting{{{channel_.fd(), POLLIN, 0}, caller}};
  for (;;) {
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if (waiting[1].revents != 0) return fail("the caller has gone");
    const auto progress = take<ExecutionProgress>(channel_);
    if (!progress) return progress.error().code == EPIPE ? sandbox_has_ended() : Failure(progress.error());
    if (const auto* completion = std::get_if<Completion>(&progress->body)) return *completion;
    if (const auto* declined = std::get_if<Declined>(&progress->body)) return refuse("{}", declined->reason);
    if (const auto* output = std::get_if<Output>(&progress->body))
      TRY(sink(output->stream, TRY(read_output(channel_, output->size))));
  }
}

std::shared_ptr<const Fd> Command::input() {
  const std::lock_guard lock(mutex_);
  return input_;
}

Status Command::write_input(std::string_view bytes, int caller) {
  const Failure closed(Error{"the command's input is closed", Fault::refused, EPIPE});
  const auto fd = input();
  if (!fd) return closed;
  std::array<pollfd, 3> waiting{
      {{fd->get(), POLLOUT, 0}, {channel_.fd(), POLLRDHUP, 0}, {caller, POLLRDHUP, 0}}};
  while (!bytes.empty()) {
    if (const ssize_t count = write(fd->get(), bytes.data(), bytes.size()); count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
      continue;
    }
    if (errno != EAGAIN && errno != EINTR) return closed;
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if ((waiting[0].revents & ~POLLOUT) != 0 || waiting[1].revents != 0) return closed;
    if (waiting[2].revents != 0) return fail("the caller has gone");
  }
  return {};
}

void Command::close_input() {
  if (!terminal_) {
    const std::lock_guard lock(mutex_);
    return input_.reset();
  }
  termios modes{};
  if (const auto master = input(); master && tcgetattr(master->get(), &modes) == 0)
    (void)write_input(std::string(1, static_cast<char>(modes.c_cc[VEOF])));
}

void Command::signal(int number, sandbox::protocol::Reach reach) {
  send({static_cast<std::uint8_t>(number), reach});
}

void Command::send(const sandbox::protocol::Signal& order) {
  const std::lock_guard lock(mutex_);
  // It may have ended, and a holder that is held up by its output must not hold us up.
  pollfd writable{channel_.fd(), POLLOUT, 0};
  if (poll(&writable, 1, 0) == 1) (void)post(channel_, order);
}

Status Command::resize(TerminalSize size) {
  if (!terminal_) return bad_input("the command has no terminal");
  const winsize window{size.rows, size.columns, 0, 0};
  const auto master = input();
  if (!master) return Failure(Error{"the command has ended", Fault::refused, EBUSY});
  if (ioctl(master->get(), TIOCSWINSZ, &window) != 0) return fail_errno("cannot resize the terminal");
  send({.size = {{size.rows, size.columns}}});
  return {};
}

}  // namespace cofferdam::fleet
