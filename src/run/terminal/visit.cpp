// `cofferdam exec`: a command in the foreground, in the live run of another process.
#include <csignal>
#include <mutex>
#include "base/console/console.hpp"
#include "base/ipc/messages.hpp"
#include "run/control/control.hpp"
#include "run/control/exec_messages.hpp"
#include "run/session.hpp"
#include "run/terminal/site.hpp"

namespace cofferdam::run {
namespace {

class VisitedSite final : public Site {
 public:
  VisitedSite(Channel run, const Environment& host) : run_(std::move(run)), host_(host) {}

  Result<sandbox::Terminal> open_terminal() override {
    std::vector<Fd> ends = TRY(ask(exec::OpenTerminal(), {}, 2));
    return sandbox::Terminal{std::move(ends[0]), std::move(ends[1])};
  }

  Result<sandbox::Process> start(const sandbox::Command& command) override {
    exec::Start order{.words = command.words, .directory = host_.directory};
    std::vector<int> descriptors;
    for (int stream = 0; stream <= 3; ++stream) {
      const int fd = stream < 3 ? command.stdio.at(stream) : command.terminal;
      if (fd < 0) continue;
      order.streams.push_back(stream);
      descriptors.push_back(fd);
    }
    for (const char* name : {"TERM", "COLORTERM"}) {
      if (const auto value = host_.get(name); value && command.terminal >= 0) order.variables[name] = *value;
    }
    std::vector<Fd> channel = TRY(ask(order, descriptors, 1));
    return sandbox::Process(std::make_shared<const Channel>(std::move(channel[0])),
                            [this](const Error& error) { note_failure(error); });
  }

  void observe_output(std::string_view stream, std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    (void)post(run_, exec::Printed{std::string(stream), std::string(bytes)});
  }

  [[nodiscard]] bool outlasts_command() const override { return true; }
  [[nodiscard]] bool is_out_of_time() const override { return false; }
  void end(const sandbox::Process* running) override {
    if (running != nullptr) running->signal(SIGKILL);
  }
  void note_failure(const Error& error) override { failure_ = error; }
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

  /// A command that has a terminal is stopped already. Any other must stop with us, though nothing else does.
  Status suspend(const sandbox::Process& process) override {
    if (!has_terminal_) process.signal(SIGSTOP);
    return {};
  }
  void resume(const sandbox::Process& process) override { process.signal(SIGCONT); }

 private:
  template <class Request>
  Result<std::vector<Fd>> ask(const Request& request, const std::vector<int>& given, std::size_t expected) {
    const std::lock_guard lock(mutex_);
    has_terminal_ = has_terminal_ || std::is_same_v<Request, exec::OpenTerminal>;
    std::vector<Fd> descriptors = TRY(call(run_, request, given, control_patience)).descriptors;
    if (descriptors.size() != expected) return fail("the run gave a malformed answer");
    return descriptors;
  }

  Channel run_;
  const Environment& host_;
  std::mutex mutex_;
  bool has_terminal_ = false;
  std::optional<Error> failure_;
};

}  // namespace

Result<int> exec_in_foreground(const std::string& run, const std::vector<std::string>& words,
                               const Environment& host) {
  VisitedSite site(TRY(converse_with_run(host, run, encode(verbs::Exec()))), host);
  const int exit_code = TRY(run_command(site, words));
  if (site.failure()) notice(site.failure()->message);
  return exit_code;
}

}  // namespace cofferdam::run
