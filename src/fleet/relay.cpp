#include "fleet/relay.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "base/ipc/messages.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::fleet {
namespace {

/// The time-out that makes poll(2) wait until `deadline` has passed, or else for very long.
int poll_timeout(const Deadline& deadline) {
  return static_cast<int>(std::min<Millis::rep>(deadline.remaining().count() + 1, 1 << 30));
}

}  // namespace

Relay::Relay(run::Session& session, Execution execution, Fd input, Channel caller)
    : session_(session), caller_(std::move(caller)) {
  thread_ = std::async(std::launch::async,
                       [this, execution = std::move(execution), input = std::move(input)]() mutable {
                         const auto last = follow_command(execution, std::move(input));
                         (void)(last ? post(caller_, *last) : post(caller_, Declined{last.error().message}));
                         drop_the_rest();
                       });
}

Relay::~Relay() {
  // A caller that has stopped reading must not keep the run from ending.
  if (thread_.wait_for(std::chrono::seconds(5)) != std::future_status::ready)
    shutdown(caller_.fd(), SHUT_RDWR);
  thread_.wait();
}

bool Relay::finished() const {
  return thread_.wait_for(Millis(0)) == std::future_status::ready;
}

Result<sandbox::Process> Relay::start_command(const Execution& execution, Fd input) {
  Pipe output = TRY(make_pipe());
  Pipe errors = TRY(make_pipe());
  outputs_ = {std::move(output.read), std::move(errors.read)};
  if (const auto& order = execution.transfer) {
    const bool reading = order->direction == sandbox::protocol::Direction::read;
    return session_.transfer(*order, reading ? output.write.get() : input.get());
  }
  return session_.start({.words = execution.words,
                         .stdio = {input.get(), output.write.get(), errors.write.get()},
                         .variables = execution.variables,
                         .directory = execution.directory});
}

Result<Completion> Relay::follow_command(const Execution& execution, Fd input) {
  run::Context& context = session_.context();
  // Otherwise `run.start` names the command.
  const bool recorded = context.request().command.empty();
  const std::string id = random_hex(8);
  if (recorded) TRY(context.record(events::CommandStart{id, execution.words}));
  sandbox::Process process = TRY(start_command(execution, std::move(input)));

  const Deadline deadline(execution.timeout.value_or(Millis(0)));
  bool late = false;
  bool killed = false;
  std::optional<ExitStatus> status;
  while (!status) {
    std::array<pollfd, 4> waiting{{{outputs_[0].get(), POLLIN, 0},
                                   {outputs_[1].get(), POLLIN, 0},
                                   {process.fd(), POLLIN, 0},
                                   {killed ? -1 : caller_.fd(), POLLRDHUP, 0}}};
    const bool timed = execution.timeout && !killed;
    if (poll(waiting.data(), waiting.size(), timed ? poll_timeout(deadline) : -1) < 0) continue;
    if (waiting[0].revents != 0) pass_on(0, true);
    if (waiting[1].revents != 0) pass_on(1, true);
    if (waiting[2].revents != 0) status = process.next();
    late = late || (!status && timed && deadline.passed());
    if (!status && !killed && (late || waiting[3].revents != 0)) {
      process.signal(SIGKILL);
      killed = true;
    }
  }
  pass_on_buffered();

  Completion end{.exit_code = late || session_.out_of_time() ? run::exit_time_limit : status->shell_code()};
  if (late) {
    end.stopped =
        fmt::format("the command's time limit of {} was reached", format_duration(*execution.timeout));
  } else if (const auto reason = session_.stop_reason();
             reason && (status->signal == SIGKILL || session_.out_of_time())) {
    end.stopped = reason->message;
  } else if (const auto& failure = process.failure()) {
    end.stopped = failure->message;
    end.no_such_file = failure->code == ENOENT;
  }
  if (recorded) TRY(context.record(events::CommandEnd{id, end.exit_code}));
  return end;
}

std::size_t Relay::pass_on(std::size_t stream, bool to_caller) {
  const std::string bytes = read_some(outputs_[stream].get()).value_or("");
  if (bytes.empty()) {
    outputs_[stream].reset();
    return 0;
  }
  const char* name = stream == 0 ? "stdout" : "stderr";
  session_.observe_output(name, bytes);
  // A caller that has gone shows as a hang-up.
  if (to_caller && post(caller_, Output{name, static_cast<std::uint32_t>(bytes.size())})) {
    (void)write_all(caller_.fd(), bytes);
  }
  return bytes.size();
}

/// Only what is in the pipes now: a background process could keep them full for ever.
void Relay::pass_on_buffered() {
  for (std::size_t stream = 0; stream < outputs_.size(); ++stream) {
    int left = 0;
    if (!outputs_[stream] || ioctl(outputs_[stream].get(), FIONREAD, &left) != 0) continue;
    while (left > 0 && outputs_[stream]) left -= static_cast<int>(pass_on(stream, true));
  }
}

void Relay::drop_the_rest() {
  while (outputs_[0] || outputs_[1]) {
    std::array<pollfd, 2> waiting{{{outputs_[0].get(), POLLIN, 0}, {outputs_[1].get(), POLLIN, 0}}};
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if (waiting[0].revents != 0) pass_on(0, false);
    if (waiting[1].revents != 0) pass_on(1, false);
  }
}

}  // namespace cofferdam::fleet
