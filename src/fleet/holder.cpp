#include "fleet/holder.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/ipc/messages.hpp"

namespace cofferdam::fleet {
namespace {

/// A file in memory, so that nobody has to feed a pipe, and sealed, so that the command cannot grow it.
Result<Fd> make_input_file(std::string_view content) {
  Fd file(memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return fail_errno("cannot hold the command's input");
  TRY(write_all(file.get(), content));
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ||
      lseek(file.get(), 0, SEEK_SET) != 0) {
    return fail_errno("cannot hold the command's input");
  }
  return file;
}

Failure sandbox_has_ended() {
  return Failure(Error{"the sandbox stopped before the command ended", Fault::refused, EBUSY});
}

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

Result<std::shared_ptr<Holder>> Holder::start(const Launch& launch, const Environment& host) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  Child child = TRY(Child::start({.command = {own_program, "hold"},
                                  .variables = host.variables,
                                  .descriptors = {-1, -1, STDERR_FILENO, theirs.fd()}}));
  theirs = Channel();
  TRY(post(ours, launch));
  auto opened = take_answer<Opened>(ours);
  if (!opened) {
    const std::optional<ExitStatus> status = child.wait_for(std::chrono::seconds(30));
    if (opened.error().code == EPIPE && status) return fail("the sandbox's process {}", status->describe());
    // The code is about the holder's own system calls, and says nothing about the caller's request.
    return Failure(Error{opened.error().message, opened.error().fault});
  }
  return std::make_shared<Holder>(std::move(child), std::move(ours), std::move(opened->body));
}

Holder::Holder(Child child, Channel channel, Opened opened)
    : child_(std::move(child)), channel_(std::move(channel)), opened_(std::move(opened)) {}

Holder::~Holder() {
  close();
}

bool Holder::ended() const {
  // All that a holder sends after its first message is its last.
  return wait_readable(channel_.fd(), Millis(0));
}

Result<Completion> Holder::execute(const Execution& execution, const OutputSink& sink, int caller) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  {
    const Fd input = TRY(make_input_file(execution.input));
    const std::lock_guard lock(mutex_);
    if (closing_ || !post(channel_, execution, {theirs.fd(), input.get()})) return sandbox_has_ended();
  }
  theirs = Channel();

  std::array<pollfd, 2> waiting{{{ours.fd(), POLLIN, 0}, {caller, POLLRDHUP, 0}}};
  for (;;) {
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if (waiting[1].revents != 0) return fail("the caller has gone");
    const auto progress = take<ExecutionProgress>(ours);
    if (!progress) return progress.error().code == EPIPE ? sandbox_has_ended() : Failure(progress.error());
    if (const auto* completion = std::get_if<Completion>(&progress->body)) return *completion;
    if (const auto* declined = std::get_if<Declined>(&progress->body)) return refuse("{}", declined->reason);
    const auto& output = std::get<Output>(progress->body);
    TRY(sink(output.stream, TRY(read_output(ours, output.size))));
  }
}

Closing Holder::close(int exit_code) {
  const std::lock_guard lock(mutex_);
  if (closing_) return *closing_;
  // If this fails the holder is closing already, and its last message still comes.
  (void)post(channel_, Close{exit_code});
  const auto last = take<Closing>(channel_, std::chrono::minutes(10));
  if (!last) child_.signal(SIGKILL);
  const ExitStatus status = child_.wait();
  if (last) {
    closing_ = last->body;
  } else {
    closing_ = {.error = last.error().code == EBADMSG ? last.error().message
                                                      : "the sandbox's process " + status.describe()};
  }
  return *closing_;
}

}  // namespace cofferdam::fleet
