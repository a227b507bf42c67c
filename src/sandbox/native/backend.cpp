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

/// The builder makes the network namespace itself.
unsigned long namespace_flags(const Layers& layers) {
  return (layers.user_namespace ? CLONE_NEWUSER : 0) | (layers.mount_namespace ? CLONE_NEWNS : 0) |
         (layers.pid_namespace ? CLONE_NEWPID : 0) | (layers.ipc_namespace ? CLONE_NEWIPC : 0) |
         (layers.uts_namespace ? CLONE_NEWUTS : 0) | (layers.cgroup_namespace ? CLONE_NEWCGROUP : 0);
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
    if (spec.image) TRY(map_ids(spec));
    planned_ = spec.sockets;
    if (!planned_.empty()) send(OpenPlannedSockets());
    return {};
  }

  Result<Fd> open_socket(const protocol::OpenSocket& kind) override {
    (void)guest();
    TRY(collect_answers());
    const auto ready = std::ranges::find(stock_, SocketKind{kind.domain, kind.type, kind.protocol},
                                         &std::pair<SocketKind, Fd>::first);
    if (ready == stock_.end()) {
      send(kind);
      return std::move(TRY(await<Done>()).descriptors.at(0));
    }
    Fd socket = std::move(ready->second);
    stock_.erase(ready);
    return socket;
  }

  Status add_files(const std::vector<File>& files) override {
    TRY(collect_answers());
    AddFiles order;
    for (const File& file : files) order.files.push_back({file});
    send(order);
    ++files_under_way_;
    // A seed may land in a folder of the host's, which the gate is about to search.
    return std::ranges::any_of(files, &File::seed) ? collect_answers() : Status();
  }

  void begin_seal() override {
    if (!std::exchange(is_sealing_, true) && guest()) send(Seal{fix_affinity_}, {guest()->get()});
  }

  Result<Sealed> seal() override {
    begin_seal();
    if (!guest()) return Failure(guest().error());
    is_sealing_ = false;
    TRY(collect_answers());
    auto sealed = TRY(await<SealedLayers>());
    stock_.clear();
    guest_.reset();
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
  Status map_ids(const Spec& spec) {
    TRY(take<Done>(channel_, builder_patience));
    if (spec.layers.user_namespace) {
      if (const Status mapped = apply_id_map(pid(), spec.image->ids); !mapped)
        return explained(mapped.error());
    }
    return post(channel_,
                IdsMapped{applied_.processes_by == "rlimit" ? spec.limits.processes : std::nullopt});
  }

  /// Made at the first call, while the builder mounts.
  const Result<Fd>& guest() {
    if (!guest_) guest_ = open_guest_program();
    return *guest_;
  }

  /// The builder answers in order, so several orders can be under way.
  template <class Order>
  void send(const Order& order, const std::vector<int>& descriptors = {}) {
    if (sound_) sound_ = post(channel_, order, descriptors);
  }

  template <class Reply>
  Result<Received<Reply>> await() {
    auto reply = sound_ ? take_answer<Reply>(channel_, builder_patience) : Failure(sound_.error());
    if (reply) return reply;
    // A late answer would be taken for the next request's.
    if (reply.error().code == ETIMEDOUT) kill();
    return reply.error().code == EPIPE ? fail("the sandbox has ended") : explained(reply.error());
  }

  /// Takes the answers that nobody has waited for. A fault among them fails every later call.
  Status collect_answers() {
    if (is_sealing_) return fail("the sandbox is being sealed");
    if (collected_) collected_ = take_answers();
    return collected_;
  }

  Status take_answers() {
    if (const std::vector<SocketKind> planned = std::exchange(planned_, {}); !planned.empty()) {
      auto [opened, sockets] = TRY(await<OpenPlannedSockets::Reply>());
      for (std::size_t at = 0; at < opened.size(); ++at)
        stock_.emplace_back(planned.at(opened[at]), std::move(sockets.at(at)));
    }
    for (; files_under_way_ > 0; --files_under_way_) TRY(await<Done>());
    return {};
  }

  Cgroups cgroups_;  // Destroyed last, when init is gone.
  Child init_;
  Channel channel_;
  Applied applied_;
  std::vector<Fd> held_;
  bool fix_affinity_ = false;
  bool has_launcher_ = false;
  std::unique_ptr<DiskMeter> meter_;
  std::optional<Result<Fd>> guest_;
  std::vector<SocketKind> planned_;  ///< Asked for, and not received yet.
  std::vector<std::pair<SocketKind, Fd>> stock_;
  std::size_t files_under_way_ = 0;
  bool is_sealing_ = false;
  Status sound_;  ///< Of the channel.
  Status collected_;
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
  move_to_another_processor(pid);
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
