#include "sandbox/init.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/landlock.hpp"
#include "sandbox/children.hpp"
#include "sandbox/forget.hpp"
#include "sandbox/loopback.hpp"
#include "sandbox/privileges.hpp"
#include "sandbox/root.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr std::string_view host_name = "cofferdam";
/// A stopped process can have set a timer to continue it, so a frozen sandbox is stopped again and again.
constexpr int refreeze_millis = 10;

Status write_own_setting(const char* name, const std::string& text) {
  const Fd file(open(fmt::format("/proc/self/{}", name).c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), text)) return fail_errno("cannot map the user ({})", name);
  return {};
}

Status map_user(const Identity& identity) {
  TRY(write_own_setting("setgroups", "deny"));
  TRY(write_own_setting("uid_map", fmt::format("{} {} 1", identity.user, identity.host_user)));
  return write_own_setting("gid_map", fmt::format("{} {} 1", identity.group, identity.host_group));
}

class Init {
 public:
  Init(const Spec& spec, const Inspector& inspector, const Channel& supervisor)
      : spec_(spec), inspector_(inspector), supervisor_(supervisor), children_(spec) {}

  Status set_up(const Identity& identity) {
    const Layers& layers = spec_.layers;
    prctl(PR_SET_DUMPABLE, 1);  // Or the files under /proc/self would not be ours to write.
    if (layers.user_namespace) TRY(map_user(identity));
    prctl(PR_SET_NAME, "init");
    TRY(forget_supervisor(spec_.forgotten));
    // From here on nothing inside can trace init, or read its memory, descriptors or program.
    prctl(PR_SET_DUMPABLE, 0);
    setsid();
    const Fd null = TRY(open_file("/dev/null", O_RDWR));
    for (int stream = 0; stream < 3; ++stream) dup2(null.get(), stream);
    if (layers.uts_namespace && sethostname(host_name.data(), host_name.size()) != 0)
      return fail_errno("cannot set the host name");
    if (layers.network_namespace) TRY(configure_loopback());
    if (layers.mount_namespace) root_.emplace(TRY(Root::build(spec_, identity.owns_roots_files)));
    return {};
  }

  /// Returns when the supervisor is gone. After a failed set-up, every request gets that failure.
  void serve(const Status& built) {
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
      if (watched[0].revents != 0 && !answer_supervisor(built)) return;
      if (frozen_) signal_everyone(SIGSTOP);
    }
  }

 private:
  using Handed = std::vector<Fd>;

  bool answer_supervisor(const Status& built) {
    auto request = supervisor_.receive();
    if (!request) return false;
    Handed handed;
    const Result<Json> answer = built ? handle(*request, handed) : Failure(built.error());
    std::vector<int> descriptors;
    for (const Fd& fd : handed) descriptors.push_back(fd.get());
    return supervisor_.reply(answer, descriptors).has_value();
  }

  Result<Json> handle(Message& request, Handed& handed) {
    const Json& body = request.body;
    const std::string& verb = body["verb"].text();
    if (verb == "socket") {
      handed.push_back(TRY(open_socket(body["kind"].items())));
    } else if (!sealed_ && verb == "files") {
      TRY(add_files(body["files"].items()));
    } else if (!sealed_ && verb == "seal") {
      return seal(body, handed);
    } else if (!sealed_) {
      return fail("the sandbox is not sealed yet");
    } else if (verb == "inspect") {
      TRY(children_.inspect(inspector_, body["request"], std::move(request.descriptors.at(0))));
    } else if (verb == "terminal") {
      handed.push_back(TRY(open_file("/dev/ptmx", O_RDWR | O_NOCTTY)));
    } else if (verb == "start") {
      TRY(children_.start(body["command"], std::move(request.descriptors)));
    } else if (verb == "freeze") {
      frozen_ = body["frozen"].is_true();
      signal_everyone(frozen_ ? SIGSTOP : SIGCONT);
    } else {
      return fail("the sandbox is sealed already");
    }
    return Json();
  }

  static Result<Fd> open_socket(const std::vector<Json>& kind) {
    const auto number = [&](std::size_t index) { return static_cast<int>(kind.at(index).to_double()); };
    Fd made(socket(number(0), number(1) | SOCK_CLOEXEC, number(2)));
    if (!made) return fail_errno("cannot open a socket in the sandbox");
    // For IPv6, a local route alone does not let a socket bind the addresses under it.
    const int on = 1;
    if (number(0) == AF_INET6) setsockopt(made.get(), IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof on);
    return made;
  }

  Status add_files(const std::vector<Json>& files) {
    for (const Json& file : files) {
      if (!root_) break;
      TRY(root_->add_file({from_hex(file["path"].text()).value_or(""),
                           from_base64(file["content"].text()).value_or(""),
                           static_cast<mode_t>(file["mode"].to_double()), file["seed"].is_true()}));
    }
    return {};
  }

  /// Bound before Landlock applies, this socket counts as one of the host's.
  Status listen_for_landlock_test() {
    test_socket_.reset(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    root_->path_before_pivot(landlock_test_socket).copy(address.sun_path, sizeof address.sun_path - 1);
    if (bind(test_socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
        listen(test_socket_.get(), 1) != 0) {
      return fail_errno("cannot make the gate's socket");
    }
    return {};
  }

  Result<Json> seal(const Json& request, Handed& handed) {
    const Layers& layers = spec_.layers;
    if (root_) {
      TRY(listen_for_landlock_test());
      TRY(root_->finish(layers.pivot_root));
    }
    handed.push_back(TRY(open_file("/", O_PATH)));
    // Held by the supervisor, the namespace keeps the sandbox's files readable after its last process.
    handed.push_back(TRY(open_file("/proc/self/ns/mnt", O_RDONLY)));
    children_.use_rlimits(
        {.memory = request["memory_by_rlimit"].is_true() ? spec_.limits.memory : std::nullopt,
         .processes = request["processes_by_rlimit"].is_true() ? spec_.limits.processes : std::nullopt});

    // Landlock and seccomp need either no_new_privs or a capability, so the capabilities go last.
    const int abi = std::min(landlock_abi(), layers.max_landlock_abi);
    if (layers.no_new_privileges) TRY(forbid_new_privileges());
    if (layers.landlock)
      TRY(apply_landlock(
          root_ && layers.pivot_root ? root_->grants() : std::vector<Grant>{{"/", Access::write}}, abi));
    if (layers.seccomp) TRY(apply_seccomp());
    if (layers.drop_capabilities) TRY(drop_capabilities());
    sealed_ = true;
    return Json(abi);
  }

  static void signal_everyone(int number) {
    // Only PID 1 can be sure that "everyone" is the sandbox.
    if (getpid() == 1) kill(-1, number);
  }

  const Spec& spec_;
  const Inspector& inspector_;
  const Channel& supervisor_;
  Children children_;
  std::optional<Root> root_;
  Fd test_socket_;
  bool sealed_ = false;
  bool frozen_ = false;
};

}  // namespace

Identity Identity::current() {
  constexpr uid_t ordinary = 1000;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  const auto kernel_file = status_of("/proc/version");
  return {user, group, user == 0 ? ordinary : user, user == 0 ? ordinary : group,
          !kernel_file || kernel_file->st_uid == user};
}

void run_init(const Spec& spec, const Identity& identity, const Inspector& inspector,
              const Channel& supervisor) {
  // If the supervisor died before this, the channel's end tells us.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  if (spec.layers.close_descriptors) close_other_descriptors({supervisor.fd()});
  try {
    Init init(spec, inspector, supervisor);
    init.serve(init.set_up(identity));
  } catch (...) {
    _exit(125);  // Unwinding would run the supervisor's code in this process.
  }
  _exit(0);
}

}  // namespace cofferdam::sandbox
