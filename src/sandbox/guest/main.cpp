// The guest: PID 1 of a sandbox. A back end executes it, already confined, with no argument, no environment
// and the supervisor's channel as its standard input. It is static, so it needs nothing of the sandbox's
// files. It answers requests, reaps orphans, and ends when the channel does.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include <sched.h>
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "net/sockets.hpp"
#include "sandbox/guest/children.hpp"
#include "sandbox/guest/credentials.hpp"
#include "sandbox/protocol/old_gvisor.hpp"
#include "sandbox/protocol/privileges.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::sandbox::guest {
namespace {

/// A stopped process can have set a timer to continue it, so a frozen sandbox is stopped again and again.
constexpr int refreeze_millis = 10;

void signal_everyone(int number) {
  // Only PID 1 can be sure that "everyone" is the sandbox.
  if (getpid() == 1) kill(-1, number);
}

Result<Fd> connect_inside(const protocol::Connect& order) {
  const auto address = net::SocketAddress::numeric(order.address, order.port);
  if (!address) return fail("{} is no address", order.address);
  return net::connect_to(*address, order.timeout);
}

class Guest {
 public:
  Guest(const Channel& supervisor, protocol::Greet terms, Fd command_log)
      : supervisor_(supervisor), children_(std::move(terms), std::move(command_log)) {}

  /// Returns when the supervisor is gone.
  void serve() {
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    const Fd signals(signalfd(-1, &child_signal, SFD_CLOEXEC));
    while (signals) {
      std::vector<pollfd> watched = {{supervisor_.fd(), POLLIN, 0}, {signals.get(), POLLIN, 0}};
      children_.watch(watched);
      poll(watched.data(), watched.size(), frozen_ ? refreeze_millis : -1);
      for (std::size_t i = 2; i < watched.size(); ++i) {
        if (watched[i].revents != 0) children_.serve(watched[i]);
      }
      if (watched[1].revents != 0 && read_some(signals.get())) children_.reap();
      if (watched[0].revents != 0 && !answer_next()) return;
      if (frozen_) signal_everyone(SIGSTOP);
    }
  }

 private:
  Status answer_next() {
    auto request = take<protocol::Request>(supervisor_);
    if (!request) {
      const Status failure = Failure(request.error());
      return request.error().code == EBADMSG ? answer(supervisor_, failure) : failure;
    }
    std::vector<Fd>& given = request->descriptors;
    return std::visit(
        Overloaded{
            [&](const protocol::Greet&) { return reply(fail("the guest has been greeted already")); },
            [&](const protocol::Probe& order) {
              const Status probed = children_.probe(order, supervisor_);
              return probed ? probed : reply(probed);
            },
            [&](const protocol::OpenSocket& kind) { return hand_over(protocol::open_socket(kind)); },
            [&](const protocol::Connect& order) { return hand_over(connect_inside(order)); },
            [&](const protocol::OpenTerminal&) {
              return hand_over(open_file("/dev/ptmx", O_RDWR | O_NOCTTY));
            },
            [&](const protocol::Start& command) { return reply(children_.start(command, std::move(given))); },
            [&](const protocol::Transfer& order) {
              return reply(children_.transfer(order, std::move(given)));
            },
            [&](const protocol::Freeze& order) {
              frozen_ = order.frozen;
              signal_everyone(frozen_ ? SIGSTOP : SIGCONT);
              return reply({});
            }},
        request->body);
  }

  Status reply(const Status& outcome) const { return answer(supervisor_, outcome); }

  Status hand_over(const Result<Fd>& made) const {
    return made ? answer(supervisor_, Result<Done>(), {made->get()}) : reply(Failure(made.error()));
  }

  const Channel& supervisor_;
  Children children_;
  bool frozen_ = false;
};

Status confine_self(const protocol::SelfConfinement& terms) {
  if (terms.user != 0) {
    // Root owns the user's files, so it stays root under another name.
    prctl(PR_SET_DUMPABLE, 1);
    if (unshare(CLONE_NEWUSER) != 0) return fail_errno("cannot take the user's id");
    for (const auto& [map, id] :
         {std::pair("/proc/self/uid_map", terms.user), {"/proc/self/gid_map", terms.group}})
      TRY(write_all(TRY(open_file(map, O_WRONLY)).get(), fmt::format("{} 0 1\n", id)));
    prctl(PR_SET_DUMPABLE, 0);
  }
  TRY(forbid_new_privileges());
  if (protocol::is_old_gvisor()) TRY(skip_empty_writes());
  if (terms.seccomp) TRY(apply_seccomp());
  return drop_capabilities(terms.capabilities);
}

Result<Received<protocol::Greet>> await_greeting(const Channel& supervisor) {
  Received<protocol::Greet> terms = TRY(take<protocol::Greet>(supervisor));
  if (terms.body.version != protocol::version)
    return fail("the guest speaks version {} of the protocol, not {}", protocol::version, terms.body.version);
  if (terms.body.confinement) TRY(confine_self(*terms.body.confinement));
  const Fd listener =
      terms.body.report_writes ? TRY(protocol::report_calls(protocol::Reported::writes)) : Fd();
  TRY(answer(supervisor, Result<protocol::Greeted>(protocol::Greeted{protocol::version}),
             listener ? std::vector{listener.get()} : std::vector<int>()));
  return terms;
}

Status run_guest() {
  // From here on nothing inside can trace the guest, or read its memory, descriptors or program.
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_NAME, "init");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();
  const Channel supervisor(TRY(duplicate(STDIN_FILENO)));
  dup2(STDOUT_FILENO, STDIN_FILENO);

  auto terms = await_greeting(supervisor);
  if (!terms) return answer(supervisor, Status(Failure(terms.error())));
  if (!terms->body.user.empty()) set_capabilities_aside();
  Guest(supervisor, std::move(terms->body),
        terms->descriptors.empty() ? Fd() : std::move(terms->descriptors[0]))
      .serve();
  return {};
}

}  // namespace
}  // namespace cofferdam::sandbox::guest

int main() try { _exit(cofferdam::sandbox::guest::run_guest() ? 0 : 125); } catch (...) {
  _exit(125);
}
