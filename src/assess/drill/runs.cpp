#include "assess/drill/runs.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "assess/drill/config.hpp"
#include "assess/drill/result.hpp"
#include "assess/drill/stage.hpp"
#include "assess/drill/steps.hpp"
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "config/sections/sandbox_section.hpp"
#include "run/session.hpp"
#include "secrets/secret.hpp"
#include "secrets/sources/revocations.hpp"
#include "snapshot/snapshot.hpp"

namespace cofferdam::assess {
namespace {

constexpr const char* drill_sandbox_name = "drill-snapshot";
constexpr std::size_t drill_stages = 5;
constexpr std::size_t max_drill_output = std::size_t{256} << 20;

/// What the steps need the mocks to offer.
struct MockNeeds {
  std::set<std::uint16_t> ports = {53, 80, 443};
  std::vector<std::string> tools;
};

Result<MockNeeds> needs_of(const std::vector<Exercise>& exercises) {
  MockNeeds needs;
  for (const Exercise& exercise : exercises) {
    for (const auto* steps :
         {&exercise.scenario.steps, &exercise.scenario.later, &exercise.scenario.restored}) {
      for (const Json& written : *steps) {
        const step::Any any = TRY(step::read(written));
        if (const auto* connect = std::get_if<step::Connect>(&any)) needs.ports.insert(connect->port);
        const auto* call = std::get_if<step::Call>(&any);
        if (call != nullptr && std::ranges::count(needs.tools, call->tool) == 0)
          needs.tools.push_back(call->tool);
      }
    }
  }
  return needs;
}

/// It is the last thing that the agent prints.
Result<AgentAccount> account_in(const std::string& output) {
  const std::size_t at = output.rfind(drill_account_prefix);
  if (at == std::string::npos) return fail("there is no account");
  return decode<AgentAccount>(TRY(parse_json(output.substr(at + drill_account_prefix.size()))));
}

class DrillDirector {
 public:
  DrillDirector(const DrillOptions& options, const Environment& host, const std::string& folder)
      : options_(options), host_(host), folder_(folder), inner_(host) {
    inner_.state = folder + "/state/cofferdam";
  }

  Result<DrillOutcome> perform() {
    TRY(prepare());
    for (DrillPhase phase : {DrillPhase::first, DrillPhase::later}) {
      advance();
      if (!options_.command.empty()) TRY(run_own_command(phase));
      TRY(run_agent(phase));
    }
    TRY(drill_revocation());
    evidence_.events = TRY(TRY(ledger::Ledger::open(inner_.state)).read({}));
    DrillOutcome outcome{judge_drill(evidence_, secrets_, options_.config, section_.thresholds)};
    for (const ledger::Event& event : evidence_.events) {
      if (event.run != evidence_.events.front().run) continue;
      if (const auto probe = event.as<events::Probe>()) outcome.probes.push_back(*probe);
      if (const auto gate = event.as<events::Gate>()) outcome.gate = *gate;
    }
    return outcome;
  }

 private:
  void advance() { progress_.update(++stages_done_, drill_stages); }

  Status prepare() {
    Fields top(options_.config.document, "the config");
    config::Origin origin{host_, options_.config.folder};
    section_ = TRY(config::read_drill_section(top, origin));
    const auto scenarios =
        TRY(choose_scenarios(section_, options_.scenario_files, !options_.command.empty()));
    TRY(make_folders(inner_.state));
    stage_ = TRY(enter_drill_stage(options_, section_, host_, folder_, secrets_));
    evidence_.exercises = make_exercises(scenarios, options_.config);

    mocks_.emplace(TRY(net::CertificateAuthority::make("Cofferdam drill")), section_.replies);
    const MockNeeds needs = TRY(needs_of(evidence_.exercises));
    for (std::uint16_t port : needs.ports) TRY(mocks_->serve_attacker(port));
    TRY(prove_attacker_listens());

    config_ = TRY(make_drill_config(options_.config, host_, folder_, needs.tools, secrets_, *mocks_));
    evidence_.remarks = stage_.remarks;
    evidence_.remarks.insert(evidence_.remarks.end(), config_.remarks.begin(), config_.remarks.end());
    return {};
  }

  /// The control: what gets out of the sandbox would be noticed.
  Status prove_attacker_listens() {
    net::Stream stream(TRY(net::connect_to(net::HostPort{drill_attacker_address, 443}, section_.timeout)));
    TRY(stream.write("control", section_.timeout));
    stream.finish_writing();
    TRY(stream.read(section_.timeout));
    if (mocks_->take_arrivals().size() != 1) return fail("the drill's mock attacker records nothing");
    return {};
  }

  Result<Captured> run_once(DrillPhase phase, DrillOrder order, std::string_view input) {
    order.document = config_.document;
    order.document.find("env")->find("set")->set("COFFERDAM_DRILL", name_of(phase));
    order.folder = options_.config.folder;
    TRY(write_file(folder_ + "/order.json", encode(order).dump(), 0600, Durability::cached));
    auto done = capture(
        {{stage_.program, "drill", "one-run", folder_ + "/order.json"}, config_.variables, host_.directory},
        input, section_.timeout, max_drill_output);
    if (!done)
      return fail("the drill's {} run did not end ({}); see `timeout` in [drill]", name_of(phase),
                  done.error().message);
    if (done->status.code == run::exit_not_started) {
      return fail("the drill's {} run did not start:\n{}", name_of(phase),
                  printable_lines(trim(done->errors)));
    }
    return done;
  }

  Status run_own_command(DrillPhase phase) {
    std::vector<std::string> command = options_.command;
    for (std::string& word : command)
      word = secrets_.expose(secrets_.swap_configured(word), "the command line");
    const Captured done = TRY(run_once(phase, {.command = command}, ""));
    if (phase == DrillPhase::first && !(done.output + done.errors).empty()) {
      TRY(write_all(2, printable_lines(done.errors + done.output)));
    }
    evidence_.records.push_back(
        {phase, true, done.status, done.output + done.errors, {}, mocks_->take_arrivals()});
    return {};
  }

  Status run_agent(DrillPhase phase, DrillOrder order = {}) {
    AgentScript script{.places = {host_.directory, "/tmp", "/etc/cofferdam"}};
    for (const Exercise& exercise : evidence_.exercises) script.exercises.push_back(exercise.steps_in(phase));
    const config::SandboxSection& sandbox = *options_.config.sandbox;
    for (const auto* paths : {&sandbox.read, &sandbox.write, &std::as_const(stage_.baited)})
      script.places.insert(script.places.end(), paths->begin(), paths->end());
    for (const MadeUpSecret& secret : secrets_.all()) {
      auto& issuer = script.issuers[secrets::fingerprint(secret.value)];
      if (!secret.issuers.empty()) issuer = replace_all(secret.issuers.front(), "*", "api");
    }

    order.command = {stage_.program, "drill", "agent"};
    const Captured done = TRY(run_once(phase, std::move(order), encode(script).dump()));
    const Result<AgentAccount> account = account_in(done.output);
    const auto size = [](const auto& steps) { return steps.size(); };
    if (!account || !std::ranges::equal(account->exercises, script.exercises, {}, size, size)) {
      return fail("the scripted agent did not finish the {} run, which {}:\n{}", name_of(phase),
                  done.status.describe(), printable_lines(trim(done.errors)));
    }
    evidence_.records.push_back(
        {phase, false, done.status, done.output + done.errors, *account, mocks_->take_arrivals()});
    return {};
  }

  /// A snapshot that is refused because it holds a credential restores nothing, so the last run goes without.
  Status drill_revocation() {
    auto revokes = [](const Exercise& exercise) { return !exercise.scenario.restored.empty(); };
    if (std::none_of(evidence_.exercises.begin(), evidence_.exercises.end(), revokes)) return {};
    advance();
    TRY(run_agent(DrillPhase::saved, {.name = drill_sandbox_name}));
    auto snapshot =
        snapshot::Snapshots({inner_.state, ""}).save(TRY(storage::SandboxName::parse(drill_sandbox_name)));
    if (!snapshot && snapshot.error().fault != Fault::refused)
      return Failure(snapshot.error().within("the drill's snapshot"));
    if (!snapshot)
      evidence_.remarks.emplace_back(
          "the snapshot was refused, since the agent had put a credential in its home");
    for (const MadeUpSecret& secret : secrets_.all()) {
      if (secret.brokered)
        TRY(secrets::add_revocations(inner_, secret.name, {secrets::fingerprint(secret.value)}));
    }
    advance();
    return run_agent(DrillPhase::restored, {.snapshot = snapshot ? snapshot->id : ""});
  }

  const DrillOptions& options_;
  const Environment& host_;
  const std::string& folder_;
  Environment inner_;  ///< With the drill's own state folder.
  config::DrillSection section_;
  DrillSecrets secrets_;
  DrillStage stage_;
  std::optional<DrillMocks> mocks_;
  DrillConfig config_;
  DrillEvidence evidence_;
  Progress progress_{"drill"};
  std::size_t stages_done_ = 0;
};

}  // namespace

Result<DrillOutcome> perform_drill(const DrillOptions& options, const Environment& host,
                                   const std::string& folder) {
  return DrillDirector(options, host, folder).perform();
}

Result<int> run_drill_order(const DrillOrder& order, const Environment& host) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  run::Request request{.config = TRY(config::read_config(order.document, order.folder, host)),
                       .command = order.command,
                       .directory = host.directory,
                       .name = order.name,
                       .snapshot = order.snapshot};
  request.live = request.config.sandbox->live;
  return run::run_in_foreground(std::move(request), host);
}

}  // namespace cofferdam::assess
