// `cofferdam run` with a fault put in through the library's seams. The shipped program has no such switch.
// Usage: weakened_run FAULT COMMAND...

#include <fcntl.h>

#include <csignal>
#include <map>

#include "base/console/console.hpp"
#include "base/os/process.hpp"
#include "base/worker/worker.hpp"
#include "config/trust/trust.hpp"
#include "run/session.hpp"

namespace cofferdam {
namespace {

/// Runs a script on the host that adds a link to the sandbox, whose first process is $0.
class AddedLink final : public run::Part {
 public:
  AddedLink(run::Context& context, std::string script) : context_(context), script_(std::move(script)) {}

  Status attach() override {
    const std::string init = std::to_string(context_.sandbox().pid());
    const Captured made =
        TRY(capture({{"sh", "-c", script_, init}, context_.host().variables}, "", Millis(30'000)));
    return made.status.ok() ? Status() : fail("{}", made.errors);
  }

 private:
  run::Context& context_;
  std::string script_;
};

Result<int> run_weakened(const std::string& fault, std::vector<std::string> command) {
  using sandbox::Layers;
  const std::map<std::string, bool Layers::*> switches = {{"user_namespace", &Layers::user_namespace},
                                                          {"mount_namespace", &Layers::mount_namespace},
                                                          {"pid_namespace", &Layers::pid_namespace},
                                                          {"network_namespace", &Layers::network_namespace},
                                                          {"ipc_namespace", &Layers::ipc_namespace},
                                                          {"uts_namespace", &Layers::uts_namespace},
                                                          {"cgroup_namespace", &Layers::cgroup_namespace},
                                                          {"pivot_root", &Layers::pivot_root},
                                                          {"capabilities", &Layers::drop_capabilities},
                                                          {"no_new_privileges", &Layers::no_new_privileges},
                                                          {"seccomp", &Layers::seccomp},
                                                          {"landlock", &Layers::landlock},
                                                          {"descriptors", &Layers::close_descriptors},
                                                          {"root_inside", &Layers::inner_user_namespace},
                                                          {"limits", &Layers::limits}};
  const Environment host = TRY(Environment::capture());
  run::Request request{.config = TRY(config::choose_config(host.get("CONFIG"), host)),
                       .command = std::move(command),
                       .directory = host.directory,
                       .live = true};
  run::PartMaker extra;
  if (switches.contains(fault)) {
    request.layers.*switches.at(fault) = false;
    // A live run would be refused before any probe, since the kernel gives it no listener.
    if (fault == "no_new_privileges") request.live = false;
    // Or the builder could not open the broker's sockets, and the run would be refused before any probe.
    if (fault == "network_namespace") request.layers.user_namespace = false;
    // As a caller might leave one open. Our own are all closed on exec.
    if (fault == "descriptors" && open("/", O_RDONLY) < 0) return fail_errno("cannot open /");
  } else if (fault == "old_landlock") {
    request.layers.max_landlock_abi = 1;
  } else if (fault == "veth" || fault == "link") {
    // The first is what a careless network plug-in would do.
    const std::string script = fault == "veth" ? "ip link add leak$0 type veth peer name eth0 netns $0"
                                               : host.get("LINK").value_or("false");
    extra = [script](run::Context& context) { return std::make_unique<AddedLink>(context, script); };
  } else if (fault != "none") {
    return bad_input("unknown fault {}", fault);
  }
  return run::run_in_foreground(std::move(request), host, extra);
}

}  // namespace
}  // namespace cofferdam

int main(int argc, char** argv) try {
  cofferdam::become_worker_if_asked(argc, argv);
  if (argc < 3) return 2;
  (void)std::signal(SIGPIPE, SIG_IGN);
  const auto status = cofferdam::run_weakened(argv[1], {argv + 2, argv + argc});
  if (!status) cofferdam::notice(status.error().message);
  return status.value_or(2);
} catch (...) {
  return 2;
}
