#include "assess/drill/drill.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "assess/drill/runs.hpp"
#include "base/ipc/channel.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "gate/credentials/answers.hpp"
#include "ledger/store/ledger.hpp"
#include "run/machine/setup.hpp"

namespace cofferdam::assess {
namespace {

/// A drill that was killed leaves its copy of the workspace behind.
void remove_abandoned_drills(const std::string& parent) {
  for (const FolderEntry& entry : list_folder(parent).value_or(std::vector<FolderEntry>())) {
    const std::string folder = join_path(parent, entry.name);
    if (exists(folder + "/state") && lock_file(folder + "/lock", LockWait::give_up))
      std::ignore = remove_tree(folder);
  }
}

/// Returns at a signal too, so that the caller cleans up.
Result<DrillOutcome> await_drill(const Channel& channel) {
  sigset_t endings;
  ::sigemptyset(&endings);
  for (int number : {SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&endings, number);
  ::sigprocmask(SIG_BLOCK, &endings, nullptr);
  const Fd signals(::signalfd(-1, &endings, SFD_CLOEXEC));
  std::array<pollfd, 2> watched{{{signals.get(), POLLIN}, {channel.fd(), POLLIN}}};
  while (::poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) continue;
  if (watched[0].revents != 0) return fail("the drill was interrupted");
  return decode<DrillOutcome>(TRY(channel.receive_reply()).body);
}

/// The child cuts itself off for good, and this process stays where the user's ledger is.
Result<DrillOutcome> perform_drill_apart(const DrillOptions& options, const Environment& host,
                                         const std::string& folder) {
  auto channels = TRY(Channel::make_pair());
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot start the drill");
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const Result<DrillOutcome> outcome = perform_drill(options, host, folder);
    ::_exit(channels.second.reply(outcome ? Result<Json>(encode(*outcome)) : Failure(outcome.error())) ? 0
                                                                                                       : 1);
  }
  const Child child = TRY(Child::adopt(pid));
  channels.second = Channel();
  return await_drill(channels.first);
}

/// What the user chose to hide when the gate asked is kept in their state folder, which the drill's runs
/// lack.
Result<config::Config> with_remembered_answers(const config::Config& config, const Environment& host) {
  const gate::ReachAnswers answers = TRY(gate::ReachAnswers::load(host.state, host.directory));
  if (answers.hidden.empty()) return config;
  Json files = config.document["files"];
  Json hidden = files["hide"];
  for (const std::string& path : answers.hidden) hidden.push(path);
  return config::read_config(Json(config.document).set("files", files.set("hide", hidden)), config.folder,
                             host);
}

/// A drill pages nobody, so its gate sees a config with no contact, and says so of one that has some.
void show_as_with_contacts(DrillOutcome& outcome) {
  for (events::Probe& probe : outcome.probes) {
    if (probe.id == "alerts.delivery")
      probe.evidence = "a drill sends no alert; `cofferdam check` tests delivery";
  }
  std::erase_if(outcome.gate.warnings,
                [](const std::string& warning) { return warning.contains("[[alert]]"); });
}

/// The drill's runs had mocks for upstreams, but what it shows is about the user's own config.
void take_real_fingerprint(const config::Config& config, const Environment& host, events::Gate& gate) {
  const gate::Setup setup = run::observe_setup(config, config.document, "", host);
  gate.fingerprint = setup.fingerprint();
  gate.components = setup.components();
}

/// The events of the drill's own runs stay out: `trace` and `policy suggest` would take them for real ones.
Status record_drill(const DrillOptions& options, const Environment& host, const std::string& run, Time start,
                    const DrillOutcome& outcome) {
  events::RunStart began{.command = {"cofferdam", "drill"},
                         .directory = host.directory,
                         .config = options.config.path,
                         .intent = events::Intent::drill,
                         .version = std::string(version())};
  if (!options.command.empty()) began.command.emplace_back("--");
  began.command.insert(began.command.end(), options.command.begin(), options.command.end());
  std::vector<ledger::Event> events = {{run, began, start}};
  for (const events::Probe& probe : outcome.probes) events.emplace_back(run, probe, start);
  events.emplace_back(run, outcome.gate, start);
  events.emplace_back(run, outcome.result);
  events.emplace_back(run, events::RunEnd{outcome.result.ok ? 0 : 1});
  return TRY(ledger::Ledger::open(host.state)).append(events);
}

}  // namespace

Result<DrillResult> run_drill(const DrillOptions& options, const Environment& host) {
  if (is_within(real_path(host.home).value_or(host.home), host.directory)) {
    return bad_input("{} holds the whole home folder, and so every key in it; start the drill in a project",
                     host.directory);
  }
  if (!options.config.sandbox->image.image.empty()) {
    return bad_input(
        "a drill cannot run in an image, since its agent needs the host's libraries; drill a copy of the "
        "config without `image` in [sandbox]");
  }
  const Time start = now();
  const std::string parent = TRY(real_path(TRY(host.state_folder("drills"))));
  remove_abandoned_drills(parent);
  // Its folder becomes a mount, and a workspace with a mount in it cannot be staged.
  const TempFolder folder = TRY(TempFolder::make(is_within(parent, host.directory) ? "/tmp" : parent));
  const Fd in_use = TRY(lock_file(folder.path() + "/lock"));

  DrillOptions whole = options;
  whole.config = TRY(with_remembered_answers(options.config, host));
  DrillOutcome outcome = TRY(perform_drill_apart(whole, host, folder.path()));
  if (!options.config.gate->contacts.empty()) show_as_with_contacts(outcome);
  take_real_fingerprint(options.config, host, outcome.gate);
  DrillResult result{outcome.result, ledger::new_run_id(start)};
  TRY(record_drill(options, host, result.run, start, outcome));
  return result;
}

}  // namespace cofferdam::assess
