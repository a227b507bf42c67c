#include "sandbox/native/backend.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/ipc/messages.hpp"
#include "base/os/process.hpp"
#include "base/worker/landlock.hpp"
#include "sandbox/native/builder.hpp"
#include "sandbox/native/cgroup.hpp"
#include "sandbox/native/disk_meter.hpp"
#include "sandbox/native/host_sockets.hpp"
#include "sandbox/native/machine.hpp"
#include "sandbox/plan/id_map.hpp"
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

/// Keeps `init` to `cpus` of our processors. Sandboxes start at different ones, so that they spread out.
bool pin_processors(pid_t init, double cpus) {
  cpu_set_t ours;
  if (sched_getaffinity(0, sizeof ours, &ours) != 0) return false;
  std::vector<int> usable;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &ours)) usable.push_back(processor);
  }
  const std::size_t count = std::min(usable.size(), static_cast<std::size_t>(cpus));
  if (count < usable.size() && cpus != std::floor(cpus)) return false;
  const std::size_t first = std::hash<std::string>()(std::to_string(init)) % usable.size();
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (std::size_t at = 0; at < count; ++at) CPU_SET(usable[(first + at) % usable.size()], &chosen);
  return sched_setaffinity(init, sizeof chosen, &chosen) == 0;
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

  /// The rest of the launch.
  Status prepare(const Spec& spec) {
    has_launcher_ = spec.launcher.has_value();
    if (const auto cpus = spec.limits.cpus; cpus && !spec.layers.limits) {
      applied_.cpus_by = "affinity";
    } else if (cpus) {
      applied_.cpus_by = cgroups_.limit_cpus(pid(), *cpus) ? "cgroup"
                         : pin_processors(pid(), *cpus)    ? "affinity"
                                                           : "";
      fix_affinity_ = applied_.cpus_by == "affinity";
    }
    if (spec.limits.disk) meter_ = TRY(DiskMeter::fork(spec.layers.limits ? spec : Spec()));
    if (!spec.image) return {};
    TRY(take<Done>(channel_, builder_patience));
    if (spec.layers.user_namespace) {
      if (const Status mapped = apply_id_map(pid(), spec.image->ids); !mapped)
        return explained(mapped.error());
    }
    return post(channel_,
                IdsMapped{applied_.processes_by == "rlimit" ? spec.limits.processes : std::nullopt});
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
    auto sealed = TRY(ask(Seal{fix_affinity_}, {guest_->get()}));
    applied_.landlock_abi = sealed.body.landlock_abi;
    applied_.made = std::move(sealed.body.made);
    held_ = std::move(sealed.descriptors);
    if (meter_) applied_.metered = TRY(meter_->begin(held_.at(2).get(), held_.at(0).get()));
    return Sealed{applied_, std::move(held_.at(0)), std::move(channel_), std::move(held_.at(1)),
                  has_launcher_ ? std::move(held_.at(3)) : Fd()};
  }

  void kill() override { init_.signal(SIGKILL); }
  [[nodiscard]] pid_t pid() const override { return init_.pid(); }
  /// The kernel lets PID 1 end only after every other process of its namespace.
  [[nodiscard]] int ended() const override { return init_.pidfd(); }
  Result<std::uint64_t> disk_used() override {
    return meter_ ? meter_->measure() : fail("the disk has no limit");
  }
  [[nodiscard]] std::string limit_met() const override { return cgroups_.limit_met(); }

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
  bool fix_affinity_ = false;
  bool has_launcher_ = false;
  std::unique_ptr<DiskMeter> meter_;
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
  theirs = Channel();
  auto enclosure = std::make_unique<NativeEnclosure>(TRY(Child::adopt(pid)), std::move(ours),
                                                     std::move(covered), spec.limits);
  TRY(enclosure->prepare(spec));
  return enclosure;
}

Status NativeBackend::check_mediation() const {
  return protocol::check_reporting(protocol::Reported::writes);
}

}  // namespace cofferdam::sandbox
