#include "fleet/relay.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/ipc/messages.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "fleet/tar.hpp"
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
  if (execution.transfer) return start_transfer(*execution.transfer, std::move(input));
  sandbox::Command command{.words = execution.words,
                           .variables = execution.variables,
                           .directory = execution.directory,
                           .user = execution.user};
  if (execution.terminal) return start_on_terminal(std::move(command), *execution.terminal);
  Pipe output = TRY(make_pipe());
  Pipe errors = TRY(make_pipe());
  outputs_ = {std::move(output.read), std::move(errors.read)};
  command.stdio = {input.get(), output.write.get(), errors.write.get()};
  // A command that runs as another user opens them again as /dev/stdout and the like.
  for (const int stream : command.stdio) fchmod(stream, 0666);
  return session_.start(command);
}

Result<sandbox::Process> Relay::start_on_terminal(sandbox::Command command, TerminalSize size) {
  sandbox::Terminal terminal = TRY(session_.context().sandbox().open_terminal());
  const winsize window{size.rows, size.columns, 0, 0};
  ioctl(terminal.master.get(), TIOCSWINSZ, &window);
  TRY(set_nonblocking(terminal.master.get()));
  command.terminal = terminal.slave.get();
  command.stdio.fill(terminal.slave.get());
  outputs_[0] = std::move(terminal.master);
  return session_.start(command);
}

Result<sandbox::Process> Relay::start_transfer(const sandbox::protocol::Transfer& order, Fd input) {
  using sandbox::protocol::Direction;
  if (order.direction == Direction::write || order.direction == Direction::describe)
    return session_.transfer(order, input.get());
  auto [outside, inside] = TRY(make_socket_pair());
  if (order.direction == Direction::read) {
    outputs_[0] = std::move(outside);
  } else if (order.direction == Direction::unpack) {
    conversion_ = TRY(start_reading_tar(std::move(input), std::move(outside)));
  } else {
    Pipe archive = TRY(make_pipe());
    outputs_[0] = std::move(archive.read);
    conversion_ = TRY(start_writing_tar(std::move(outside), std::move(archive.write)));
  }
  return session_.transfer(order, inside.get());
}

Result<Completion> Relay::follow_command(const Execution& execution, Fd input) {
  run::Context& context = session_.context();
  // Otherwise `run.start` names the command.
  const bool recorded = context.request().command.empty();
  const std::string id = random_hex(8);
  if (recorded) TRY(context.record(events::CommandStart{id, execution.words}));
  sandbox::Process process = TRY(start_command(execution, std::move(input)));
  (void)post(caller_, Started(), execution.terminal ? std::vector{outputs_[0].get()} : std::vector<int>());

  const Deadline deadline(execution.timeout.value_or(Millis(0)));
  bool late = false;
  bool killed = false;
  std::optional<ExitStatus> status;
  while (!status) {
    std::array<pollfd, 4> waiting{{{outputs_[0].get(), POLLIN, 0},
                                   {outputs_[1].get(), POLLIN, 0},
                                   {process.fd(), POLLIN, 0},
                                   {killed ? -1 : caller_.fd(), POLLIN, 0}}};
    const bool timed = execution.timeout && !killed;
    if (poll(waiting.data(), waiting.size(), timed ? poll_timeout(deadline) : -1) < 0) continue;
    if (waiting[0].revents != 0) pass_on(0, true);
    if (waiting[1].revents != 0) pass_on(1, true);
    if (waiting[2].revents != 0) status = process.next();
    if (status || killed) continue;
    late = timed && deadline.passed();
    killed = late;
    if (waiting[3].revents != 0) {
      const auto signal = take<sandbox::protocol::Signal>(caller_);
      if (signal) process.signal(signal->body);
      killed = killed || !signal;
    }
    if (killed) process.signal({SIGKILL, sandbox::protocol::Reach::descendants});
  }

  Completion end = completion_of(process, *status);
  if (conversion_.valid()) finish_conversion(end);
  pass_on_buffered();
  if (late) {
    end = {.exit_code = run::exit_time_limit,
           .stopped =
               fmt::format("the command's time limit of {} was reached", format_duration(*execution.timeout)),
           .limit = "time"};
  }
  if (recorded) TRY(context.record(events::CommandEnd{id, end.exit_code}));
  return end;
}

Completion Relay::completion_of(const sandbox::Process& process, ExitStatus status) const {
  Completion end{.exit_code = session_.out_of_time() ? run::exit_time_limit : status.shell_code()};
  end.limit = session_.limit_behind(end.exit_code);
  if (end.limit == "disk" && end.exit_code == 0) end.exit_code = 128 + SIGKILL;
  if (const auto reason = session_.stop_reason();
      reason && (status.signal == SIGKILL || !end.limit.empty())) {
    end.stopped = reason->message;
  } else if (const auto& failure = process.failure()) {
    end.stopped = failure->message;
    end.no_such_file = failure->code == ENOENT;
  }
  return end;
}

/// Each side's failure breaks the other's stream. The archive's own fault comes first, and then the guest's.
void Relay::finish_conversion(Completion& end) {
  while (outputs_[0] && wait_readable(outputs_[0].get(), std::chrono::seconds(30))) pass_on(0, true);
  const Status converted = conversion_.get();
  if (converted) return;
  const bool bad_archive = converted.error().fault == Fault::bad_input;
  if (bad_archive || end.exit_code == 0)
    end = {.exit_code = 1, .stopped = converted.error().message, .bad_archive = bad_archive};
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

/// No more than a pipe or a socket holds: a background process could keep them full for ever. A terminal
/// moves its bytes late, so they cannot be counted; polling it waits for them.
void Relay::pass_on_buffered() {
  constexpr std::size_t most_buffered = std::size_t{1} << 20;
  for (std::size_t stream = 0; stream < outputs_.size(); ++stream) {
    for (std::size_t passed = 0;
         passed < most_buffered && outputs_[stream] && wait_readable(outputs_[stream].get(), Millis(0));)
      passed += pass_on(stream, true);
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
