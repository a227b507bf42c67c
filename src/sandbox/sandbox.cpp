#include "sandbox/sandbox.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <set>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/landlock.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/children.hpp"
#include "sandbox/host_sockets.hpp"
#include "sandbox/init.hpp"
#include "sandbox/machine.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr Millis init_patience(120'000);

unsigned long namespace_flags(const Layers& layers) {
  return (layers.user_namespace ? CLONE_NEWUSER : 0) | (layers.mount_namespace ? CLONE_NEWNS : 0) |
         (layers.pid_namespace ? CLONE_NEWPID : 0) | (layers.network_namespace ? CLONE_NEWNET : 0) |
         (layers.ipc_namespace ? CLONE_NEWIPC : 0) | (layers.uts_namespace ? CLONE_NEWUTS : 0) |
         (layers.cgroup_namespace ? CLONE_NEWCGROUP : 0);
}

Failure explained(Error error) {
  if (const auto cause = explain(error, Machine::read())) error.message += ".\n" + *cause;
  return Failure(std::move(error));
}

}  // namespace

struct Sandbox::State {
  Cgroups cgroups;  // Destroyed last, when init is gone.
  std::optional<Child> init;
  Channel channel;
  Applied applied;
  Fd root;
  Fd mount_namespace;
  std::mutex asking;
  std::mutex holding;
  std::set<Hold> holds;

  Result<Message> ask(const Json& request, const std::vector<int>& descriptors = {}) {
    const std::lock_guard lock(asking);
    const Status sent = channel.send(request, descriptors);
    auto answer = sent ? channel.receive_reply(init_patience) : Failure(sent.error());
    if (answer) return answer;
    // A late answer would be taken for the next request's.
    if (answer.error().code == ETIMEDOUT) init->signal(SIGKILL);
    if (answer.error().code == EPIPE) return fail("the sandbox has ended");
    return root ? Failure(answer.error()) : explained(answer.error());
  }

  Status hold(Hold why, bool held) {
    const std::lock_guard lock(holding);
    if (held) {
      holds.insert(why);
    } else {
      holds.erase(why);
    }
    TRY(ask(Json::object({{"verb", "freeze"}, {"frozen", !holds.empty()}})));
    return {};
  }
};

std::optional<ExitStatus> Process::next() {
  const auto message = channel_.receive();
  const auto status = static_cast<int>(message ? message->body.to_int().value_or(SIGKILL) : SIGKILL);
  return WIFSTOPPED(status) ? std::nullopt : std::optional(ExitStatus::from_wait(status));
}

ExitStatus Process::wait() {
  while (true) {
    if (const auto status = next()) return *status;
  }
}

void Process::signal(int number) const {
  (void)channel_.send(number);  // It may have ended already.
}

Sandbox::Sandbox(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sandbox::Sandbox(Sandbox&&) noexcept = default;
Sandbox::~Sandbox() = default;

Result<Sandbox> Sandbox::launch(const Spec& spec, const Inspector& inspector) {
  auto state = std::make_unique<State>();
  Applied& applied = state->applied;
  applied.covered = find_host_sockets(spec, std::min(landlock_abi(), spec.layers.max_landlock_abi));
  Spec whole = spec;
  for (const std::string& path : applied.covered)
    whole.mounts.push_back({MountKind::hidden, Purpose::system, path});

  const Identity identity = Identity::current();
  auto [ours, theirs] = TRY(Channel::make_pair());
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, namespace_flags(spec.layers) | SIGCHLD, 0, 0, 0, 0));
  if (pid < 0) return explained(fail_errno("cannot create the namespaces").error());
  if (pid == 0) {
    ours = Channel();
    run_init(whole, identity, inspector, theirs);
  }
  state->init.emplace(TRY(Child::adopt(pid)));
  state->channel = std::move(ours);
  const Limits& limits = spec.limits;
  if (limits.memory)
    applied.memory_by = state->cgroups.limit_memory(pid, *limits.memory) ? "cgroup" : "rlimit";
  if (limits.processes)
    applied.processes_by = state->cgroups.limit_processes(pid, *limits.processes) ? "cgroup" : "rlimit";
  return Sandbox(std::move(state));
}

Result<Fd> Sandbox::open_socket(int domain, int type, int protocol) {
  Message answer =
      TRY(state_->ask(Json::object({{"verb", "socket"}, {"kind", Json::array({domain, type, protocol})}})));
  return std::move(answer.descriptors.at(0));
}

Status Sandbox::add_files(const std::vector<File>& files) {
  Json list = Json::array();
  for (const File& file : files) {
    list.push(Json::object({{"path", to_hex(file.path)},
                            {"content", to_base64(file.content)},
                            {"mode", file.mode},
                            {"seed", file.seed}}));
  }
  TRY(state_->ask(Json::object({{"verb", "files"}, {"files", list}})));
  return {};
}

Result<Applied> Sandbox::seal() {
  Applied& applied = state_->applied;
  Message answer =
      TRY(state_->ask(Json::object({{"verb", "seal"},
                                    {"memory_by_rlimit", applied.memory_by == "rlimit"},
                                    {"processes_by_rlimit", applied.processes_by == "rlimit"}})));
  applied.landlock_abi = static_cast<int>(answer.body.to_double());
  state_->root = std::move(answer.descriptors.at(0));
  state_->mount_namespace = std::move(answer.descriptors.at(1));
  return applied;
}

Result<Json> Sandbox::inspect(const Json& request, Millis timeout) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  TRY(state_->ask(Json::object({{"verb", "inspect"}, {"request", request}}), {theirs.fd()}));
  theirs = Channel();
  auto answer = ours.receive_reply(timeout);
  if (!answer) return Failure(answer.error().within("the probe inside gave no answer"));
  return std::move(answer->body);
}

Result<Terminal> Sandbox::open_terminal() {
  Message answer = TRY(state_->ask(Json::object({{"verb", "terminal"}})));
  Terminal terminal{std::move(answer.descriptors.at(0))};
  if (unlockpt(terminal.master.get()) == 0)
    terminal.slave.reset(ioctl(terminal.master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal.slave) return fail_errno("cannot open a terminal in the sandbox");
  return terminal;
}

Result<Process> Sandbox::start(const Command& command) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  // The sandbox's own, whose mount is read-only: through the host's, root could change the device's mode.
  const Fd null = TRY(open_beneath(root(), "dev/null", O_RDWR));
  std::vector<int> descriptors = {theirs.fd()};
  for (const int stream : command.stdio) descriptors.push_back(stream < 0 ? null.get() : stream);
  if (command.terminal >= 0) descriptors.push_back(command.terminal);
  TRY(state_->ask(Json::object({{"verb", "start"}, {"command", encode_command(command)}}), descriptors));
  return Process(std::move(ours));
}

Status Sandbox::freeze(Hold why) {
  return state_->hold(why, true);
}

Status Sandbox::thaw(Hold why) {
  return state_->hold(why, false);
}

void Sandbox::end() {
  // The kernel lets PID 1 end only after every other process of its namespace.
  state_->init->signal(SIGKILL);
  wait_readable(pidfd(), std::nullopt);
}

pid_t Sandbox::pid() const {
  return state_->init->pid();
}

int Sandbox::pidfd() const {
  return state_->init->pidfd();
}

int Sandbox::root() const {
  return state_->root.get();
}

const Applied& Sandbox::applied() const {
  return state_->applied;
}

}  // namespace cofferdam::sandbox
