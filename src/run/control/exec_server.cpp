#include "run/control/exec_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <csignal>
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "ledger/events/run.hpp"
#include "run/control/exec_messages.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::run {
namespace {

namespace protocol = sandbox::protocol;

/// For a command to end after a hang-up, and for a caller to pass on its last output.
constexpr Millis exec_grace(2000);

class ExecServer {
 public:
  ExecServer(Context& context, const Channel& caller, const OutputObserver& observe)
      : context_(context), sandbox_(context.sandbox()), caller_(caller), observe_(observe) {}

  void serve() {
    std::optional<Deadline> leaving;
    for (bool listening = true; listening || process_;) {
      pollfd watched[] = {{listening ? caller_.fd() : -1, POLLIN, 0},
                          {process_ ? process_->fd() : -1, POLLIN, 0},
                          {process_ ? follower_.fd() : -1, POLLIN, 0},
                          {leaving ? -1 : sandbox_.pidfd(), POLLIN, 0}};
      poll(watched, 4, leaving ? static_cast<int>(leaving->remaining().count()) : -1);
      if (watched[2].revents != 0) pass_signal();
      if (watched[1].revents != 0) pass_progress(process_->next());
      if (watched[0].revents != 0 && !hear_caller()) {
        listening = false;
        for (const int number : {SIGHUP, SIGCONT}) signal({static_cast<std::uint8_t>(number)});
      }
      if (!leaving && (!listening || watched[3].revents != 0)) leaving.emplace(exec_grace);
      if (!leaving || !leaving->passed()) continue;
      signal({SIGKILL});
      if (process_) pass_progress(ExitStatus{.signal = SIGKILL});
      return;
    }
  }

 private:
  Status hear_caller() {
    auto message = TRY(take<exec::Message>(caller_, exec_grace));
    if (const auto* printed = std::get_if<exec::Printed>(&message.body)) {
      observe_(fmt::format("{} of the command {}", printed->stream, id_), printed->bytes);
      return {};
    }
    if (const auto* order = std::get_if<exec::Start>(&message.body)) {
      const Result<Channel> theirs = start(*order, message.descriptors);
      return theirs ? answer(caller_, Result<Done>(), {theirs->fd()})
                    : answer(caller_, Status(Failure(theirs.error())));
    }
    const Result<sandbox::Terminal> terminal = sandbox_.open_terminal();
    if (!terminal) return answer(caller_, Status(Failure(terminal.error())));
    return answer(caller_, Result<Done>(), {terminal->master.get(), terminal->slave.get()});
  }

  Result<Channel> start(const exec::Start& order, const std::vector<Fd>& descriptors) {
    if (process_ || order.words.empty() || order.streams.size() != descriptors.size())
      return bad_input("that is no command to start");
    if (sandbox_.is_frozen())
      return refuse("run {0} is frozen; `cofferdam control thaw {0}` lets it go on", context_.id());
    sandbox::Command command{
        .words = order.words, .variables = order.variables, .directory = inside(order.directory)};
    for (std::size_t at = 0; at < descriptors.size(); ++at) {
      const int stream = order.streams[at];
      (stream >= 0 && stream < 3 ? command.stdio.at(stream) : command.terminal) = descriptors[at].get();
    }
    auto [ours, theirs] = TRY(Channel::make_pair());
    follower_ = std::move(ours);
    TRY(context_.record(events::CommandStart{id_, order.words}));
    process_.emplace(TRY(sandbox_.start(command)));
    return std::move(theirs);
  }

  /// Where a folder of the workspace is inside; empty for any other, and for one that the run does not have.
  [[nodiscard]] std::string inside(const std::string& folder) const {
    for (const sandbox::Mount& mount : context_.spec().mounts) {
      if (mount.source.empty() || mount.source != context_.request().directory ||
          !is_within(folder, mount.source))
        continue;
      const std::string path = normalise_path(join_path(mount.target, relative_path(folder, mount.source)));
      if (open_beneath(sandbox_.root(), path.substr(1), O_PATH | O_DIRECTORY)) return path;
    }
    return {};
  }

  void signal(const protocol::Signal& order) const {
    // Only a thaw lets anything in a frozen sandbox go on.
    if (process_ && (order.number != SIGCONT || !sandbox_.is_frozen())) process_->signal(order);
  }

  void pass_signal() {
    const auto order = take<protocol::Signal>(follower_, exec_grace);
    if (order) return signal(order->body);
    follower_ = {};
  }

  void pass_progress(const std::optional<ExitStatus>& end) {
    if (!end) {
      // A freeze stops every process, and that is no Ctrl-Z in the caller's terminal.
      pollfd writable{follower_.fd(), POLLOUT, 0};
      if (!sandbox_.is_frozen() && poll(&writable, 1, 0) == 1) (void)post(follower_, protocol::Stopped());
      return;
    }
    process_.reset();
    (void)context_.record(events::CommandEnd{id_, end->shell_code()});
    if (end->signal == SIGKILL && wait_readable(sandbox_.pidfd(), Millis(200)))
      (void)post(follower_,
                 protocol::Failed{fmt::format("run {} has ended, and the command with it", context_.id())});
    (void)post(follower_, protocol::Exited{static_cast<std::uint8_t>(end->code),
                                           static_cast<std::uint8_t>(end->signal)});
  }

  Context& context_;
  sandbox::Sandbox& sandbox_;
  const Channel& caller_;
  const OutputObserver& observe_;
  const std::string id_ = random_hex(8);
  std::optional<sandbox::Process> process_;
  Channel follower_;
};

}  // namespace

Status serve_exec(Context& context, const Channel& caller, const OutputObserver& observe) {
  TRY(answer(caller, Status()));
  ExecServer(context, caller, observe).serve();
  return {};
}

}  // namespace cofferdam::run
