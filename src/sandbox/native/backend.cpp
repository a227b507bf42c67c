#include "sandbox/native/backend.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/ipc/messages.hpp"
#include "base/os/process.hpp"
#include "base/worker/landlock.hpp"
#include "sandbox/native/builder.hpp"
#include "sandbox/native/cgroup.hpp"
#include "sandbox/native/host_sockets.hpp"
#include "sandbox/native/machine.hpp"
#include "sandbox/protocol/calls.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr Millis builder_patience(120'000);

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

class NativeEnclosure final : public Enclosure {
 public:
  NativeEnclosure(Child init, Channel channel, std::vector<std::string> covered, const Limits& limits)
      : init_(std::move(init)), channel_(std::move(channel)), applied_{.covered = std::move(covered)} {
    if (limits.memory)
      applied_.memory_by = cgroups_.limit_memory(pid(), *limits.memory) ? "cgroup" : "rlimit";
    if (limits.processes)
      applied_.processes_by = cgroups_.limit_processes(pid(), *limits.processes) ? "cgroup" : "rlimit";
  }

  Result<Fd> open_socket(const protocol::OpenSocket& kind) override {
    return std::move(TRY(ask(kind)).descriptors.at(0));
  }

  Status add_files(const std::vector<File>& files) override {
    AddFiles order;
    for (const File& file : files) order.files.push_back({file});
    TRY(ask(order));
    return {};
  }

  Result<Sealed> seal() override {
    if (!guest_) return Failure(guest_.error());
    auto sealed = TRY(ask(Seal(), {guest_->get()}));
    applied_.landlock_abi = sealed.body.landlock_abi;
    held_ = std::move(sealed.descriptors);
    return Sealed{applied_, std::move(held_.at(0)), std::move(channel_), std::move(held_.at(1))};
  }

  void kill() override { init_.signal(SIGKILL); }
  [[nodiscard]] pid_t pid() const override { return init_.pid(); }
  /// The kernel lets PID 1 end only after every other process of its namespace.
  [[nodiscard]] int ended() const override { return init_.pidfd(); }

 private:
  template <class Order>
  Result<Received<typename Order::Reply>> ask(const Order& order, const std::vector<int>& descriptors = {}) {
    auto reply = call(channel_, order, descriptors, builder_patience);
    if (reply) return reply;
    // A late answer would be taken for the next request's.
    if (reply.error().code == ETIMEDOUT) kill();
    return reply.error().code == EPIPE ? fail("the sandbox has ended") : explained(reply.error());
  }

  Cgroups cgroups_;  // Destroyed last, when init is gone.
  Child init_;
  Channel channel_;
  Applied applied_;
  std::vector<Fd> held_;
  Result<Fd> guest_ = open_guest_program();  // Made here, while the builder mounts.
};

}  // namespace

Result<std::unique_ptr<Enclosure>> NativeBackend::launch(const Spec& spec) const {
  std::vector<std::string> covered =
      find_host_sockets(spec, std::min(landlock_abi(), spec.layers.max_landlock_abi));
  Spec whole = spec;
  for (const std::string& path : covered) whole.mounts.push_back({MountKind::hidden, Purpose::system, path});

  const Identity identity = Identity::current();
  auto [ours, theirs] = TRY(Channel::make_pair());
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, namespace_flags(spec.layers) | SIGCHLD, 0, 0, 0, 0));
  if (pid < 0) return explained(fail_errno("cannot create the namespaces").error());
  if (pid == 0) {
    ours = Channel();
    run_builder(whole, identity, theirs);
  }
  return std::make_unique<NativeEnclosure>(TRY(Child::adopt(pid)), std::move(ours), std::move(covered),
                                           spec.limits);
}

Status NativeBackend::check_mediation() const {
  return protocol::check_reporting(protocol::Reported::writes);
}

}  // namespace cofferdam::sandbox
