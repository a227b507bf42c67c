#include "run/control/control.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <list>
#include <thread>

#include <algorithm>
#include "base/ipc/channel.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "run/control/server.hpp"

namespace cofferdam::run {
namespace {

/// A socket's path may have only 107 bytes, so it is named through a descriptor of its folder.
sockaddr_un control_address(int folder, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  (descriptor_path(folder) + "/" + name).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

Result<Fd> connect_to_run(const Environment& host, const std::string& run) {
  const auto folder = open_file(host.state + "/control", O_PATH | O_DIRECTORY);
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un address = control_address(folder ? folder->get() : -1, run);
  if (run.contains('/')) return bad_input("{} is not the id of a run", printable(run, 80));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return connection;
  if (errno == EAGAIN) return fail_errno("run {} is not answering", printable(run, 80));
  if (errno == ECONNREFUSED) unlinkat(folder->get(), run.c_str(), 0);  // Its supervisor was killed.
  return bad_input("run {} is not live; `cofferdam log runs` shows which are", printable(run, 80));
}

}  // namespace

std::vector<std::string> live_runs(const Environment& host) {
  std::vector<std::string> runs;
  for (const FolderEntry& entry : list_folder(host.state + "/control").value_or(std::vector<FolderEntry>())) {
    if (entry.name.starts_with('.')) continue;
    const auto connection = connect_to_run(host, entry.name);
    if (connection || connection.error().code == EAGAIN) runs.push_back(entry.name);
  }
  return runs;
}

bool is_live(const Environment& host, const std::string& run) {
  return std::ranges::count(live_runs(host), run) > 0;
}

Result<Json> exchange_with_run(const Environment& host, const std::string& run, const Json& request,
                               Millis timeout) {
  const Channel channel(TRY(connect_to_run(host, run)));
  TRY(channel.send(request));
  return TRY(channel.receive_reply(timeout)).body;
}

Result<Channel> converse_with_run(const Environment& host, const std::string& run, const Json& request) {
  Fd connection = TRY(connect_to_run(host, run));
  TRY(set_nonblocking(connection.get(), false));
  Channel channel(std::move(connection));
  TRY(channel.send(request));
  const auto agreed = channel.receive_reply(control_patience);
  if (agreed) return channel;
  if (agreed.error().code == ETIMEDOUT)
    return fail("run {} is not answering; if it is suspended, resume it with `fg`", run);
  return Failure(agreed.error());
}

Result<Json> ControlRequest::answer(std::string_view run) const {
  if (answer_) return *answer_;
  const std::string_view verb = std::visit([]<class Kind>(const Kind&) { return Kind::verb; }, verb_);
  return bad_input("run {} does not take \"{}\"", run, verb);
}

struct ControlServer::State {
  struct Caller {
    std::thread thread;
    std::atomic<bool> done = false;
  };

  Fd folder;
  std::string run;
  Fd listener;
  Handler handler;
  std::thread acceptor;

  void answer(Fd connection) const {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
      return;
    const Channel channel(std::move(connection));
    (void)channel.reply(answer_on(channel));
  }

  [[nodiscard]] Result<Json> answer_on(const Channel& channel) const {
    ControlRequest request(TRY(decode<ControlRequest::Verb>(TRY(channel.receive(Millis(5000))).body)),
                           &channel);
    handler(request);
    return request.answer(run);
  }

  void accept_callers() const {
    std::list<Caller> callers;
    while (true) {
      Fd connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!connection && errno == EINVAL) break;  // The listener was shut down.
      if (!connection) {
        usleep(10'000);
        continue;
      }
      std::erase_if(callers, [](Caller& caller) {
        if (caller.done) caller.thread.join();
        return !caller.thread.joinable();
      });
      Caller& caller = callers.emplace_back();
      caller.thread = std::thread([this, &caller, socket = std::move(connection)]() mutable {
        answer(std::move(socket));
        caller.done = true;
      });
    }
    for (Caller& caller : callers) caller.thread.join();
  }
};

ControlServer::ControlServer(std::unique_ptr<State> state) : state_(std::move(state)) {}
ControlServer::ControlServer(ControlServer&&) noexcept = default;

Result<ControlServer> ControlServer::open(const Environment& host, const std::string& run, Handler handler) {
  const std::string path = TRY(host.state_folder("control"));
  Fd folder = TRY(open_file(path, O_PATH | O_DIRECTORY));
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // It gets its name only once it listens, or `live_runs` could take it for a dead run's and remove it.
  const std::string draft = "." + run;
  const sockaddr_un address = control_address(folder.get(), draft);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), 256) != 0 ||
      renameat(folder.get(), draft.c_str(), folder.get(), run.c_str()) != 0) {
    return fail_errno("cannot make the control socket in {}", path);
  }
  auto state = std::make_unique<State>(std::move(folder), run, std::move(listener), std::move(handler));
  state->acceptor = std::thread([serving = state.get()] { serving->accept_callers(); });
  return ControlServer(std::move(state));
}

void ControlServer::withdraw() {
  unlinkat(state_->folder.get(), state_->run.c_str(), 0);
  shutdown(state_->listener.get(), SHUT_RDWR);
}

ControlServer::~ControlServer() {
  if (!state_) return;
  withdraw();
  state_->acceptor.join();
}

}  // namespace cofferdam::run
