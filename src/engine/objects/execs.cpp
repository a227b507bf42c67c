#include "engine/objects/execs.hpp"

#include <algorithm>
#include <csignal>

namespace cofferdam::engine {
namespace {

Json show_process(const fleet::Execution& execution) {
  constexpr std::size_t most_shown = 4096;
  std::vector<std::string> arguments;
  std::size_t size = 0;
  for (std::size_t index = 1; index < execution.words.size() && size < most_shown; ++index)
    size += arguments.emplace_back(execution.words[index].substr(0, most_shown)).size() + 1;
  return Json::object({{"tty", execution.terminal.has_value()},
                       {"entrypoint", execution.words[0].substr(0, most_shown)},
                       {"arguments", arguments},
                       {"privileged", false},
                       {"user", execution.user}});
}

}  // namespace

Exec::Exec(const std::shared_ptr<Container>& container, ExecRequest request)
    : id(random_hex(64)),
      container_id(container->id()),
      has_terminal(request.execution.terminal.has_value()),
      has_input(request.execution.streams_input),
      has_output(request.output),
      has_errors(request.errors),
      shown(show_process(request.execution)),
      container_(container),
      waiting_(std::move(request.execution)) {}

Exec::State Exec::state() const {
  const std::lock_guard lock(mutex_);
  return {command_ != nullptr, exit_code_};
}

Result<std::shared_ptr<fleet::Command>> Exec::start(std::optional<fleet::TerminalSize> size) {
  constexpr int exit_cannot_run = 126;
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Container> container = container_.lock();
  if (!container) return no_such("container", container_id);
  if (!waiting_) return conflict("exec command {} has already run", id);
  fleet::Execution execution = *std::exchange(waiting_, std::nullopt);
  if (size && has_terminal) execution.terminal = size;
  auto command = container->spawn(std::move(execution));
  if (!command) exit_code_ = exit_cannot_run;
  command_ = command.value_or(nullptr);
  return command;
}

void Exec::follow(const fleet::OutputSink& sink, int caller) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<fleet::Command> command = command_;
  lock.unlock();
  const auto end = command->follow(sink, caller, POLLHUP);
  if (end && !end->stopped.empty())
    (void)sink("stderr", fmt::format("cofferdam: {}\n", printable(end->stopped)));
  lock.lock();
  command_ = nullptr;
  exit_code_ = end ? end->exit_code : 128 + SIGKILL;
}

Status Exec::resize(fleet::TerminalSize size) {
  const std::lock_guard lock(mutex_);
  if (waiting_ && has_terminal) waiting_->terminal = size;
  return command_ ? command_->resize(size) : Status();
}

std::shared_ptr<Exec> Execs::add(const std::shared_ptr<Container>& container, ExecRequest request) {
  auto exec = std::make_shared<Exec>(container, std::move(request));
  const std::lock_guard lock(mutex_);
  if (execs_.size() >= most_objects) {
    const auto idle = std::ranges::find_if(execs_, [](const auto& old) { return !old->state().is_running; });
    if (idle != execs_.end()) execs_.erase(idle);
  }
  return execs_.emplace_back(std::move(exec));
}

Result<std::shared_ptr<Exec>> Execs::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::find_if(execs_.rbegin(), execs_.rend(), [&](const auto& exec) { return exec->id == id; });
  if (found == execs_.rend()) return no_such("exec instance", id);
  return *found;
}

}  // namespace cofferdam::engine
