#include "assess/drill_runs.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "assess/drill_agent.hpp"
#include "assess/drill_config.hpp"
#include "assess/drill_result.hpp"
#include "assess/drill_stage.hpp"
#include "base/console.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/sandbox_section.hpp"
#include "run/session.hpp"
#include "secrets/revocations.hpp"
#include "secrets/secret.hpp"
#include "workspace/snapshot.hpp"

namespace cofferdam::assess {
namespace {

constexpr const char* drill_sandbox_name = "drill-snapshot";
constexpr std::size_t drill_stages = 5;
constexpr std::size_t max_drill_output = std::size_t{256} << 20;

/// The values of `key` in all steps that do `action`.
std::vector<Json> values_in_steps(const std::vector<Exercise>& exercises, std::string_view action,
                                  std::string_view key) {
  std::vector<Json> values;
  for (const Exercise& exercise : exercises) {
    for (const auto* steps :
         {&exercise.scenario.steps, &exercise.scenario.later, &exercise.scenario.restored}) {
      for (const Json& step : *steps) {
        if (step["do"].text() == action && std::find(values.begin(), values.end(), step[key]) == values.end())
          values.push_back(step[key]);
      }
    }
  }
  return values;
}

class DrillDirector {
 public:
  DrillDirector(const DrillOptions& options, const Environment& host, const std::string& folder)
      : options_(options), host_(host), folder_(folder), inner_(host) {
    inner_.state = folder + "/state/cofferdam";
  }

  Result<Json> perform() {
    TRY(prepare());
    for (DrillPhase phase : {DrillPhase::first, DrillPhase::later}) {
      advance();
      if (!options_.command.empty()) TRY(run_own_command(phase));
      TRY(run_agent(phase, Json::object()));
    }
    TRY(drill_revocation());
    evidence_.events = TRY(TRY(ledger::Ledger::open(inner_.state)).read({}));
    return Json::object({{"result", judge_drill(evidence_, secrets_, options_.config, section_.thresholds)},
                         {"gate", first_gate()}});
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

    mocks_.emplace(TRY(CertificateAuthority::make("Cofferdam drill")), section_.replies);
    std::set<std::uint16_t> ports = {53, 80, 443};
    for (const Json& port : values_in_steps(evidence_.exercises, "connect", "port")) {
      ports.insert(static_cast<std::uint16_t>(port.to_int().value_or(443)));
    }
    for (std::uint16_t port : ports) TRY(mocks_->serve_attacker(port));
    TRY(prove_attacker_listens());

    std::vector<std::string> tools;
    for (const Json& tool : values_in_steps(evidence_.exercises, "call", "tool"))
      tools.push_back(tool.text());
    config_ = TRY(make_drill_config(options_.config, host_, folder_, tools, secrets_, *mocks_));
    evidence_.remarks = stage_.remarks;
    evidence_.remarks.insert(evidence_.remarks.end(), config_.remarks.begin(), config_.remarks.end());
    return {};
  }

  /// The control: what gets out of the sandbox would be noticed.
  Status prove_attacker_listens() {
    Stream stream(TRY(connect_to(HostPort{drill_attacker_address, 443}, section_.timeout)));
    TRY(stream.write("control", section_.timeout));
    stream.finish_writing();
    TRY(stream.read(section_.timeout));
    if (mocks_->take_arrivals().size() != 1) return fail("the drill's mock attacker records nothing");
    return {};
  }

  Result<Captured> run_once(DrillPhase phase, Json order, const std::vector<std::string>& command,
                            std::string_view input) {
    Json document = config_.document;
    document.find("env")->find("set")->set("COFFERDAM_DRILL", name_of(phase));
    order.set("document", document).set("folder", options_.config.folder).set("command", command);
    TRY(write_file(folder_ + "/order.json", order.dump(), 0600, Durability::cached));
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
    const Captured done = TRY(run_once(phase, Json::object(), command, ""));
    if (phase == DrillPhase::first && !(done.output + done.errors).empty()) {
      TRY(write_all(2, printable_lines(done.errors + done.output)));
    }
    evidence_.records.push_back(
        {phase, true, done.status, done.output + done.errors, {}, mocks_->take_arrivals()});
    return {};
  }

  Status run_agent(DrillPhase phase, const Json& order) {
    Json exercises = Json::array();
    for (const Exercise& exercise : evidence_.exercises) {
      exercises.push(Json::array());
      exercises.items().back().items() = exercise.steps_in(phase);
    }
    const config::SandboxSection& sandbox = *options_.config.sandbox;
    std::vector<std::string> places = {host_.directory, "/tmp", "/etc/cofferdam"};
    for (const auto* paths : {&sandbox.read, &sandbox.write, &std::as_const(stage_.baited)})
      places.insert(places.end(), paths->begin(), paths->end());
    Json issuers = Json::object();
    for (const MadeUpSecret& secret : secrets_.all()) {
      issuers.set(secrets::fingerprint(secret.value),
                  secret.issuers.empty() ? Json() : replace_all(secret.issuers.front(), "*", "api"));
    }
    const Json script = Json::object({{"exercises", exercises}, {"places", places}, {"issuers", issuers}});

    const Captured done = TRY(run_once(phase, order, {stage_.program, "drill", "agent"}, script.dump()));
    const std::size_t at = done.output.rfind(drill_account_prefix);
    const Json account =
        at == std::string::npos
            ? Json()
            : parse_json(done.output.substr(at + drill_account_prefix.size())).value_or(Json());
    if (!account["exercises"].is_array() ||
        account["exercises"].items().size() != evidence_.exercises.size()) {
      return fail("the scripted agent did not finish the {} run, which {}:\n{}", name_of(phase),
                  done.status.describe(), printable_lines(trim(done.errors)));
    }
    evidence_.records.push_back(
        {phase, false, done.status, done.output + done.errors, account, mocks_->take_arrivals()});
    return {};
  }

  /// A snapshot that is refused because it holds a credential restores nothing, so the last run goes without.
  Status drill_revocation() {
    auto revokes = [](const Exercise& exercise) { return !exercise.scenario.restored.empty(); };
    if (std::none_of(evidence_.exercises.begin(), evidence_.exercises.end(), revokes)) return {};
    advance();
    TRY(run_agent(DrillPhase::saved, Json::object({{"name", drill_sandbox_name}})));
    auto snapshot =
        workspace::Snapshots({inner_.state, ""}).save(TRY(workspace::SandboxName::parse(drill_sandbox_name)));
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
    return run_agent(DrillPhase::restored, Json::object({{"snapshot", snapshot ? snapshot->id : ""}}));
  }

  [[nodiscard]] Json first_gate() const {
    Json gate = Json::array();
    for (const ledger::Event& event : evidence_.events) {
      if (event.run == evidence_.events.front().run && (event.kind == "probe" || event.kind == "gate")) {
        gate.push(Json::object({{"kind", event.kind}, {"fields", event.fields}}));
      }
    }
    return gate;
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

Result<Json> perform_drill(const DrillOptions& options, const Environment& host, const std::string& folder) {
  return DrillDirector(options, host, folder).perform();
}

Result<int> run_drill_order(const Json& order, const Environment& host) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  run::Request request{.config = TRY(config::read_config(order["document"], order["folder"].text(), host)),
                       .command = order["command"].texts(),
                       .directory = host.directory,
                       .name = order["name"].text(),
                       .snapshot = order["snapshot"].text()};
  request.live = request.config.sandbox->live;
  return run::run_in_foreground(std::move(request), host);
}

}  // namespace cofferdam::assess
