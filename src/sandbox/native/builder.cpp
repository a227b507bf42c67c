#include "sandbox/native/builder.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <sys/stat.h>
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "base/worker/landlock.hpp"
#include "sandbox/native/launcher.hpp"
#include "sandbox/native/root.hpp"
#include "sandbox/plan/id_map.hpp"
#include "sandbox/plan/loopback.hpp"
#include "sandbox/protocol/privileges.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::sandbox {
namespace {

Status write_process_setting(const std::string& process, const char* name, const std::string& text) {
  const Fd file(open(fmt::format("/proc/{}/{}", process, name).c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), text)) return fail_errno("cannot map the user ({})", name);
  return {};
}

Status write_own_setting(const char* name, const std::string& text) {
  return write_process_setting("self", name, text);
}

/// A user namespace beneath ours, with the same ids. A child holds it while they are mapped.
Result<Fd> make_inner_users(const IdMap& ids, std::optional<std::uint64_t> process_rlimit) {
  if (process_rlimit) {
    const rlimit limit{*process_rlimit + 1, *process_rlimit + 1};  // The guest is one.
    (void)setrlimit(RLIMIT_NPROC, &limit);  // It fails only if the limit is lower already.
  }
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
  if (pid < 0) return fail_errno("cannot create the namespaces of the image's users");
  if (pid == 0) {
    for (;;) pause();
  }
  const Child holder = TRY(Child::adopt(pid));
  // /proc is still the host's, and knows the child by another number.
  const std::string facts = TRY(read_file(fmt::format("/proc/self/fdinfo/{}", holder.pidfd())));
  const std::size_t at = facts.find("\nPid:");
  if (at == std::string::npos) return fail("the kernel does not name the process behind a pidfd");
  const std::string process(trim(split(std::string_view(facts).substr(at + 5), '\n')[0]));
  const IdMap same = unchanged_ids(ids);
  TRY(write_process_setting(process, "uid_map", id_map_text(same.users)));
  TRY(write_process_setting(process, "gid_map", id_map_text(same.groups)));
  return open_file(fmt::format("/proc/{}/ns/user", process), O_RDONLY);
}

/// Root inside has no power over the network, so its ports are opened to every user, as Docker does.
Status open_low_ports() {
  const Fd setting = TRY(open_file("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY));
  return write_all(setting.get(), "0");
}

Status map_user(const Identity& identity) {
  TRY(write_own_setting("setgroups", "deny"));
  TRY(write_own_setting("uid_map", fmt::format("{} {} 1", identity.user, identity.host_user)));
  return write_own_setting("gid_map", fmt::format("{} {} 1", identity.group, identity.host_group));
}

class Builder {
 public:
  Builder(const Spec& spec, const Channel& supervisor) : spec_(spec), supervisor_(supervisor) {}

  /// Returns only on a failure, which is then the answer to every request.
  Status build(const Identity& identity) {
    TRY(set_up(identity));
    while (true) {
      const auto [order, descriptors] =
          TRY(take<std::variant<protocol::OpenSocket, AddFiles, Seal>>(supervisor_));
      const Status done = std::visit([this](const auto& given) { return carry_out(given); }, order);
      if (!done) TRY(answer(supervisor_, done));
      if (std::holds_alternative<Seal>(order)) return done ? become_guest(descriptors.at(0).get()) : done;
    }
  }

 private:
  Status set_up(const Identity& identity) {
    const Layers& layers = spec_.layers;
    prctl(PR_SET_DUMPABLE, 1);  // Or the files under /proc/self would not be ours to write.
    if (spec_.image) {
      umask(022);  // As in Docker. The caller's could shut out the image's other users.
      TRY(post(supervisor_, Done()));
      const IdsMapped mapped = TRY(take<IdsMapped>(supervisor_)).body;
      if (layers.user_namespace && layers.inner_user_namespace && !spec_.launcher)
        inner_users_ = TRY(make_inner_users(spec_.image->ids, mapped.process_rlimit));
    } else if (layers.user_namespace) {
      TRY(map_user(spec_.launcher ? Identity{identity.host_user, identity.host_group} : identity));
    }
    prctl(PR_SET_NAME, "init");
    prctl(PR_SET_DUMPABLE, 0);
    const Fd null = TRY(open_file("/dev/null", O_RDWR));
    for (int stream = 0; stream < 3; ++stream) dup2(null.get(), stream);
    if (layers.uts_namespace && sethostname(spec_.hostname.data(), spec_.hostname.size()) != 0)
      return fail_errno("cannot set the host name");
    // Not by the clone, which the supervisor waits for: this namespace takes longer than all the others.
    if (layers.network_namespace && unshare(CLONE_NEWNET) != 0)
      return fail_errno("cannot create the namespaces");
    if (layers.network_namespace) TRY(configure_loopback());
    if (layers.network_namespace && spec_.image) TRY(open_low_ports());
    if (!spec_.sockets.empty()) TRY(open_planned_sockets());
    if (layers.mount_namespace) root_.emplace(TRY(Root::build(spec_, identity.owns_roots_files)));
    // It has had its answer.
    if (!spec_.sockets.empty()) TRY(take<OpenPlannedSockets>(supervisor_));
    return {};
  }

  Status open_planned_sockets() const {
    std::vector<Fd> sockets;
    std::vector<int> descriptors;
    std::vector<std::uint32_t> opened;
    for (std::uint32_t at = 0; at < spec_.sockets.size() && opened.size() < Channel::max_descriptors; ++at) {
      const SocketKind& kind = spec_.sockets[at];
      Result<Fd> made = protocol::open_socket({kind.domain, kind.type, kind.protocol});
      if (!made) continue;  // Whoever asks for it is told why.
      descriptors.push_back(sockets.emplace_back(*std::move(made)).get());
      opened.push_back(at);
    }
    return answer(supervisor_, Result<std::vector<std::uint32_t>>(opened), descriptors);
  }

  Status carry_out(const protocol::OpenSocket& kind) const {
    const Fd made = TRY(protocol::open_socket(kind));
    return answer(supervisor_, Result<Done>(), {made.get()});
  }

  Status carry_out(const AddFiles& order) {
    for (const File& file : order.files) {
      if (root_) TRY(root_->add_file(file));
    }
    return answer(supervisor_, Status());
  }

  Status carry_out(const Seal& order) {
    const Layers& layers = spec_.layers;
    Fd test_socket;
    if (root_) {
      // Bound before Landlock applies, this socket counts as one of the host's.
      test_socket = TRY(protocol::listen_unix(root_->path_before_pivot(landlock_test_socket)));
      TRY(root_->finish(layers.pivot_root && !spec_.launcher));
    }
    const Fd root = TRY(open_file(spec_.launcher ? "." : "/", O_PATH));
    // Held by the supervisor, the namespace keeps the sandbox's files readable after its last process.
    const Fd mounts = TRY(open_file("/proc/self/ns/mnt", O_RDONLY));
    const Fd users = TRY(open_file("/proc/self/ns/user", O_RDONLY));
    std::vector<int> handed = {root.get(), mounts.get(), users.get()};
    if (spec_.launcher) handed.push_back((launchers_errors_ = TRY(house_launcher(*spec_.launcher))).get());
    if (test_socket) handed.push_back(test_socket.get());

    if (inner_users_) TRY(enter_inner_users());

    // Landlock and seccomp need either no_new_privs or a capability, so the capabilities go last.
    const int abi = std::min(landlock_abi(), layers.max_landlock_abi);
    if (const auto disk = spec_.limits.disk) {
      // The meter looks only now and then, and one call can allocate a file of any size.
      const rlimit largest_file{*disk, *disk};
      // It fails only if the limit is lower already. A second kernel keeps all its memory in one file.
      if (!spec_.launcher) (void)setrlimit(RLIMIT_FSIZE, &largest_file);
    }
    if (layers.no_new_privileges && !(spec_.image && spec_.image->setuid)) TRY(forbid_new_privileges());
    if (order.fix_affinity) TRY(fix_affinity());
    if (!spec_.launcher) TRY(confine(abi));
    const SealedLayers sealed{abi, root_ ? root_->made() : std::vector<std::string>()};
    return answer(supervisor_, Result<SealedLayers>(sealed), handed);
  }

  Status confine(int abi) {
    const Layers& layers = spec_.layers;
    if (layers.landlock)
      TRY(apply_landlock(
          root_ && layers.pivot_root ? root_->grants() : std::vector<Grant>{{"/", Access::write}}, abi));
    if (layers.seccomp) TRY(apply_seccomp());
    return layers.drop_capabilities ? drop_capabilities(spec_.image ? capabilities_inside : 0) : Status();
  }

  /// From here on, no capability counts for the network, the mounts or any other namespace.
  Status enter_inner_users() {
    if (!spec_.image->ids.has_one_user() && setgroups(0, nullptr) != 0)
      return fail_errno("cannot leave the caller's groups");
    if (setns(inner_users_.get(), CLONE_NEWUSER) != 0) return fail_errno("cannot enter the image's users");
    inner_users_.reset();
    // The kernel forgets both at some changes of credentials.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    return {};
  }

  Status become_guest(int program) const {
    // Not earlier: a new session is a new group for the scheduler, which then makes it wait for its turn.
    setsid();
    if (spec_.launcher) return become_launcher(*spec_.launcher, supervisor_.fd(), launchers_errors_.get());
    dup2(supervisor_.fd(), STDIN_FILENO);
    const std::vector<std::string> words = {"init"};
    fexecve(program, c_strings(words).data(), c_strings({}).data());
    return fail_errno("cannot execute the sandbox's own program");
  }

  const Spec& spec_;
  const Channel& supervisor_;
  std::optional<Root> root_;
  Fd inner_users_;
  Fd launchers_errors_;
};

}  // namespace

void run_builder(const Spec& spec, const Identity& identity, const Channel& supervisor) {
  // If the supervisor died before this, the channel's end tells us.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::vector<int> kept = {supervisor.fd()};
  for (const Mount& mount : spec.mounts) {
    if (mount.tree >= 0) kept.push_back(mount.tree);
  }
  if (spec.layers.close_descriptors) close_other_descriptors(kept);
  try {
    const Status failed = Builder(spec, supervisor).build(identity);
    while (supervisor.receive()) (void)answer(supervisor, failed);
  } catch (...) {
    _exit(125);  // Unwinding would run the supervisor's code in this process.
  }
  _exit(0);
}

}  // namespace cofferdam::sandbox
