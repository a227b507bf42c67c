#include "authority/approvals/user_command.hpp"

#include <unistd.h>

#include <csignal>

#include "base/os/memory_file.hpp"
#include "base/text/text.hpp"

namespace cofferdam::authority {
namespace {

// A file rather than a pipe, so that a program which never reads its input cannot block us.
Failure command_timed_out(const UserCommand& command) {
  Failure failure =
      fail("`{}` gave no answer in {}", command.words.front(), format_duration(command.timeout));
  failure.error().code = ETIMEDOUT;
  return failure;
}

}  // namespace

Result<Captured> run_user_command(const UserCommand& command, std::string_view input, Interrupt& interrupt) {
  if (command.words.empty()) return bad_input("no command is configured");
  const Fd file = TRY(memory_file(input));
  Pipe output = TRY(make_pipe());
  Child child = TRY(Child::start({.command = command.words,
                                  .variables = command.variables,
                                  .directory = "/",
                                  .descriptors = {file.get(), output.write.get(), STDERR_FILENO}}));
  output.write.reset();
  const Interrupt::Watch watch(interrupt, [&child] { child.signal(SIGKILL); });

  const Deadline deadline(command.timeout);
  Captured captured;
  for (;;) {
    if (deadline.passed() || !wait_readable(output.read.get(), deadline.remaining())) {
      return command_timed_out(command);
    }
    const std::string bytes = TRY(read_some(output.read.get()));
    if (bytes.empty()) break;
    captured.output += bytes;
    if (captured.output.size() > command.max_output) {
      return bad_input("`{}` printed more than {}", command.words.front(), format_size(command.max_output));
    }
  }
  const std::optional<ExitStatus> status = child.wait_for(deadline.remaining());
  if (!status) return command_timed_out(command);
  captured.status = *status;
  return captured;
}

}  // namespace cofferdam::authority
