// `cofferdam run --live` under a second back end, in which bubblewrap makes the mounts and most namespaces.
// It shows that sandbox/backend.hpp is all that a back end needs to meet. Usage: bubblewrap_run
// [--without-landlock] COMMAND...

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/console/console.hpp"
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/worker/landlock.hpp"
#include "base/worker/worker.hpp"
#include "config/trust/trust.hpp"
#include "run/session.hpp"
#include "sandbox/plan/identity.hpp"
#include "sandbox/plan/loopback.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/protocol/calls.hpp"
#include "sandbox/protocol/privileges.hpp"
#include "sandbox/protocol/sockets.hpp"

namespace cofferdam::sandbox {
namespace {

using Words = std::vector<std::string>;

constexpr const char* own_place_inside = "/run/confine";

struct BecomeBubblewrap {
  static constexpr std::string_view verb = "become";
  Words words;

  void fields(Shape& shape) { shape.field("words", words); }
};

/// Bubblewrap cannot make every address local, nor open raw sockets, so the network is made before it starts.
Status hold_network(const Channel& supervisor) {
  const Identity identity = Identity::current();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return fail_errno("cannot unshare");
  prctl(PR_SET_DUMPABLE, 1);
  for (const auto& [file, text] :
       {std::pair<std::string, std::string>("setgroups", "deny"),
        {"uid_map", fmt::format("{} {} 1", identity.user, identity.host_user)},
        {"gid_map", fmt::format("{} {} 1", identity.group, identity.host_group)}}) {
    TRY(write_all(TRY(open_file("/proc/self/" + file, O_WRONLY)).get(), text));
  }
  TRY(configure_loopback());
  while (true) {
    const auto order = TRY(take<std::variant<protocol::OpenSocket, BecomeBubblewrap>>(supervisor)).body;
    if (const auto* last = std::get_if<BecomeBubblewrap>(&order)) {
      dup2(supervisor.fd(), STDIN_FILENO);
      execvp("bwrap", c_strings(last->words).data());
      return fail_errno("cannot run bwrap");
    }
    const Fd made = TRY(protocol::open_socket(std::get<protocol::OpenSocket>(order)));
    TRY(answer(supervisor, Result<Done>(), {made.get()}));
  }
}

/// Bubblewrap's command. It adds the two layers that bubblewrap lacks, and then becomes the guest.
Status confine_and_become_guest(const Words& granted) {
  const Channel supervisor(TRY(duplicate(STDIN_FILENO)));
  const Fd guest = TRY(open_guest_program());
  const Fd root = TRY(open_file("/", O_PATH));
  const Fd mounts = TRY(open_file("/proc/self/ns/mnt", O_RDONLY));
  const Fd self(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
  std::vector<Grant> grants;
  for (const std::string& path : granted)
    grants.push_back({path, path == "/dev" ? Access::device : Access::write});
  if (!grants.empty()) TRY(apply_landlock(grants, landlock_abi()));
  TRY(apply_seccomp());
  TRY(answer(supervisor, Result<Done>(), {root.get(), self.get(), mounts.get()}));
  const Words words = {"init"};
  fexecve(guest.get(), c_strings(words).data(), c_strings({}).data());
  return fail_errno("cannot execute the guest");
}

class Bubble final : public Enclosure {
 public:
  Bubble(const Spec& spec, TempFolder scratch, Child outer, Channel channel)
      : spec_(spec), scratch_(std::move(scratch)), outer_(std::move(outer)), channel_(std::move(channel)) {}

  Result<Fd> open_socket(const protocol::OpenSocket& kind) override {
    return std::move(TRY(call(channel_, kind)).descriptors.at(0));
  }

  Status add_files(const std::vector<File>& files) override {
    spec_.files.insert(spec_.files.end(), files.begin(), files.end());
    return {};
  }

  Result<Sealed> seal() override {
    Words words = {"bwrap",         "--unshare-user",
                   "--unshare-pid", "--unshare-ipc",
                   "--unshare-uts", "--unshare-cgroup",
                   "--as-pid-1",    "--die-with-parent",
                   "--cap-drop",    "ALL",
                   "--proc",        "/proc",
                   "--dev",         "/dev"};
    Words granted = {"/proc", "/dev", "/dev/shm", "/etc"};
    const auto add = [&](const Words& more) { words.insert(words.end(), more.begin(), more.end()); };
    for (const Step& step : plan_mounts(spec_, false)) {
      if (is_within(step.target, "/proc") || is_within(step.target, "/dev")) continue;
      add(TRY(arguments_for(step)));
      granted.push_back(step.target);
    }
    for (const File& file : spec_.files) {
      const std::string source = fmt::format("{}/{}", scratch_.path(), words.size());
      TRY(write_file(source, file.content, file.mode, Durability::cached));
      add({"--ro-bind", source, file.path});
    }
    const std::string ours = scratch_.path() + private_folder;
    TRY(make_folders(ours));
    TRY(write_file(scratch_.path() + landlock_test_file, "", 0444, Durability::cached));
    test_socket_ = TRY(protocol::listen_unix(scratch_.path() + landlock_test_socket));
    add({"--ro-bind", ours, private_folder, "--ro-bind", TRY(real_path(own_program)), own_place_inside});
    add({"--remount-ro", "/", own_place_inside, "--confine"});
    if (spec_.layers.landlock) add(granted);
    TRY(post(channel_, BecomeBubblewrap{words}));
    inside_ = TRY(take_answer<Done>(channel_)).descriptors;
    return Sealed{{.landlock_abi = landlock_abi()},
                  std::move(inside_.at(0)),
                  std::move(channel_),
                  std::move(inside_.at(2))};
  }

  void kill() override {
    if (inside_.empty()) return outer_.signal(SIGKILL);
    syscall(SYS_pidfd_send_signal, inside_.at(1).get(), SIGKILL, nullptr, 0);
  }
  [[nodiscard]] pid_t pid() const override { return outer_.pid(); }
  [[nodiscard]] int ended() const override { return outer_.pidfd(); }

 private:
  static Result<Words> arguments_for(const Step& step) {
    switch (step.action) {
      case Action::bind:
        return Words{step.writable ? "--bind" : "--ro-bind", step.source, step.target};
      case Action::tmpfs:
        return Words{"--tmpfs", step.target};
      case Action::link:
        return Words{"--symlink", step.source, step.target};
      default:
        return refuse("this back end can only bind, so it cannot stage, guard or hide {}", step.target);
    }
  }

  Spec spec_;
  TempFolder scratch_;
  Child outer_;
  Channel channel_;
  Fd test_socket_;
  std::vector<Fd> inside_;
};

class BubblewrapBackend final : public Backend {
 public:
  [[nodiscard]] Status check_mediation() const override {
    return protocol::check_reporting(protocol::Reported::writes);
  }

  [[nodiscard]] Result<std::unique_ptr<Enclosure>> launch(const Spec& spec) const override {
    if (spec.limits.memory || spec.limits.processes) return refuse("this back end has no limits");
    auto [ours, theirs] = TRY(Channel::make_pair());
    const pid_t pid = fork();
    if (pid == 0) {
      close_other_descriptors({theirs.fd()});
      _exit(answer(theirs, hold_network(theirs)) ? 1 : 2);
    }
    return std::make_unique<Bubble>(spec, TRY(TempFolder::make()), TRY(Child::adopt(pid)), std::move(ours));
  }
};

Result<int> run_in_bubblewrap(Words words) {
  const std::string first = words.front();
  if (first.starts_with("--")) words.erase(words.begin());
  if (first == "--confine") TRY(confine_and_become_guest(words));
  const Environment host = TRY(Environment::capture());
  run::Request request{.config = TRY(config::choose_config(host.get("CONFIG"), host)),
                       .command = std::move(words),
                       .directory = host.directory,
                       .live = true,
                       .layers = {.landlock = first != "--without-landlock"},
                       .backend = std::make_shared<BubblewrapBackend>()};
  return run::run_in_foreground(std::move(request), host);
}

}  // namespace
}  // namespace cofferdam::sandbox

int main(int argc, char** argv) try {
  cofferdam::become_worker_if_asked(argc, argv);
  if (argc < 2) return 2;
  (void)std::signal(SIGPIPE, SIG_IGN);
  const auto status = cofferdam::sandbox::run_in_bubblewrap({argv + 1, argv + argc});
  if (!status) cofferdam::notice(status.error().message);
  return status.value_or(2);
} catch (...) {
  return 2;
}
