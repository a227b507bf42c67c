#include "fleet/holder.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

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

template <class Order>
Result<Channel> Holder::order(const Order& order, int input) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  std::vector<int> descriptors = {theirs.fd()};
  if (input >= 0) descriptors.push_back(input);
  const std::lock_guard lock(mutex_);
  if (closing_ || !post(channel_, order, descriptors)) return sandbox_has_ended();
  return std::move(ours);
}

Result<std::shared_ptr<Command>> Holder::spawn(const Execution& execution) {
  if (!execution.streams_input) return spawn(execution, TRY(make_input_file(execution.input)).get());
  Pipe input = TRY(make_pipe());
  return spawn(execution, input.read.get(), std::move(input.write));
}

Result<std::shared_ptr<Command>> Holder::spawn(const Execution& execution, int input, Fd writing_end) {
  Channel channel = TRY(order(execution, input));
  auto first = take<std::variant<Started, Declined>>(channel);
  if (!first) return first.error().code == EPIPE ? sandbox_has_ended() : Failure(first.error());
  if (const auto* declined = std::get_if<Declined>(&first->body)) return refuse("{}", declined->reason);
  if (!first->descriptors.empty()) writing_end = std::move(first->descriptors[0]);
  return std::make_shared<Command>(std::move(channel), std::move(writing_end),
                                   execution.terminal.has_value());
}

Result<Completion> Holder::execute(const Execution& execution, const OutputSink& sink, int caller) {
  return TRY(spawn(execution))->follow(sink, caller);
}

Result<Fd> Holder::connect(std::uint16_t port) {
  auto reply = take_answer<Done>(TRY(order(Dial{port}, -1)));
  if (!reply) return reply.error().code == EPIPE ? sandbox_has_ended() : Failure(reply.error());
  if (reply->descriptors.size() != 1) return fail("the sandbox's process gave no connection");
  return std::move(reply->descriptors[0]);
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
