#include <algorithm>
#include <map>
#include <mutex>

#include "base/console/console.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "gate/credentials/answers.hpp"
#include "gate/credentials/home.hpp"
#include "gate/credentials/reach.hpp"
#include "ledger/events/secret.hpp"
#include "run/parts/alarm_part.hpp"
#include "run/parts/change_part.hpp"
#include "run/parts/image_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"
#include "secrets/scan/samples.hpp"
#include "snapshot/snapshot.hpp"

namespace cofferdam::run {
namespace {

/// A found password shorter than this is likely a word, and watching for it would refuse innocent requests.
constexpr std::size_t min_watched_finding = 10;
/// Each watched value costs every start, and a toolchain may have thousands of samples.
constexpr std::size_t max_watched_samples = 500;

/// The secret to which something happened, if this event tells of one.
std::string secret_touched_by(const ledger::Event& event) {
  if (const auto seen = event.as<events::SecretSeen>()) return seen->secret;
  if (const auto sent = event.as<events::SecretSent>()) return sent->secret;
  return "";
}

/// Whether a search by formats alone, which is all that an image gets, would stop at this very value.
bool is_providers_token(const secrets::Secret& value) {
  return std::ranges::any_of(secrets::detect(value.reveal()), [&](const secrets::Detection& found) {
    return found.finding.fingerprint == value.fingerprint() && !secrets::could_be_self_made(found.finding);
  });
}

class ReachSearch final : public Part {
 public:
  ReachSearch(Context& context, SecretsPart& secrets, AlarmPart& alarm, ChangePart& change,
              const ImagePart& image)
      : context_(context), secrets_(secrets), alarm_(alarm), change_(change), image_(image) {}

  Status plan(sandbox::Spec& spec) override {
    // Answers are the local user's, and do not speak for the users of a server.
    if (!context_.request().owner.empty()) return {};
    answers_ = TRY(gate::ReachAnswers::load(context_.host().state, context_.request().directory));
    if (const std::string& start = context_.request().start; !start.empty()) {
      gate::ReachAnswers below = TRY(gate::ReachAnswers::load(context_.host().state, start));
      answers_.accepted.merge(below.accepted);
      answers_.hidden.merge(below.hidden);
    }
    for (const std::string& path : answers_.hidden) {
      spec.mounts.push_back({sandbox::MountKind::hidden, sandbox::Purpose::configured, path});
    }
    return {};
  }

  /// The search needs only the spec, so it runs while init is completing the sandbox.
  Status prepare() override {
    options_.max_file_size = context_.config().gate->max_file_size;
    options_.cache_folder = join_path(context_.host().state, secrets::scan_cache_name);
    const gate::SetupChange change = TRY(change_.change());
    options_.refresh_cache = change.is_new && !change.previous.empty();
    for (secrets::Watched& watched : secrets_.watched()) {
      const bool findable = watched.value.reveal().size() >= secrets::min_watched_size;
      if (findable && !is_canary(watched.value.fingerprint())) brokered_.push_back(std::move(watched));
    }
    for (const secrets::Watched& watched : brokered_) options_.known.push_back(watched.value.reveal());

    Progress progress("looking for credentials");
    secrets::ScanWorker worker;
    secrets::ScanOptions shown = options_;
    shown.worker = &worker;
    shown.progress = [&](std::size_t done, std::size_t total) { progress.update(done, total); };
    const sandbox::Spec given = with_inputs(context_.spec());
    reach_ = TRY(gate::search_reach(given, shown));
    if (context_.spec().image) image_.add_to(reach_);
    // A snapshot would bring the file back, and a server's users cannot reach the host's files.
    if (!context_.request().snapshot.empty() || !context_.request().owner.empty()) {
      for (gate::Reachable& item : reach_.found) item.shows_source = false;
    }
    std::erase_if(reach_.found, [this, time = now()](const gate::Reachable& item) {
      return is_canary(item.finding.fingerprint) || (item.finding.expires && *item.finding.expires < time);
    });
    TRY(mark_made_inside());
    if (context_.request().intent == Intent::run)
      values_ = TRY(gate::values_in_reach(given, to_watch(), shown));
    return {};
  }

  Status probe(gate::Report& report) override {
    std::vector<gate::Reachable> stopping = reach_.found;
    std::erase_if(stopping, [&, time = now()](const gate::Reachable& item) {
      if (is_written_in_config(item)) {
        report.warnings.push_back(fmt::format(
            "the agent can read a secret's value at {}; keep it out of the config", item.finding.place()));
        return true;
      }
      return is_counted(item) || !item.finding.is_long_lived(time) || is_accepted(item.finding.fingerprint);
    });
    if (!stopping.empty() && context_.request().interactive && can_ask()) TRY(ask_about(stopping));
    gate::report_reach(reach_, stopping, report);
    if (unwatched_samples_ > 0)
      report.remarks.push_back(fmt::format("{} not watched", counted(unwatched_samples_, "sample")));
    return {};
  }

  Status begin() override {
    if (home_) TRY(home_->begin_run(reach_.found));
    has_begun_ = true;
    record_readable();
    if (brokered_.empty()) return {};
    std::vector<std::string> sought;
    std::vector<std::string> unsought;
    for (const secrets::Watched& watched : brokered_)
      (!context_.spec().image || is_providers_token(watched.value) ? sought : unsought)
          .push_back(watched.name);
    const std::string detail =
        fmt::format("the gate searched {} and {}; {}", counted(reach_.variables, "variable"),
                    counted(reach_.files, "file"), reach_.skipped.describe());
    if (!sought.empty()) {
      context_.record_later(
          events::SecretCoverage{events::Claim::readable, reach_.skipped.too_large == 0, detail, sought});
    }
    if (!unsought.empty()) {
      context_.record_later(events::SecretCoverage{
          events::Claim::readable, false,
          detail + "; but an image is searched only for providers' tokens, and this is none", unsought});
    }
    return {};
  }

  /// A sample gets its row among the claims only when something happens to it.
  void observe(const ledger::Event& event) override {
    const std::string name = secret_touched_by(event);
    if (name.empty()) return;
    std::unique_lock lock(mutex_);
    const auto sample = quiet_samples_.extract(name);
    lock.unlock();
    if (sample) record_finding(sample.key(), sample.mapped(), events::Origin::sample);
  }

  Status finish(Ending& /*ending*/) override { return home_ && has_begun_ ? home_->end_run() : Status(); }

 private:
  /// What a front will hand to the command is as much in reach as what the sandbox holds.
  [[nodiscard]] sandbox::Spec with_inputs(sandbox::Spec spec) const {
    const Briefing& briefing = context_.request().briefing;
    for (const auto& [name, value] : briefing.variables) {
      // Other processes inside still have the value that it replaces.
      const bool replaces = spec.variables.contains(name);
      spec.variables[replaces ? "job." + name : name] = value;
    }
    if (!briefing.input.empty()) spec.files.push_back({gate::standard_input_place, briefing.input});
    return spec;
  }

  [[nodiscard]] bool is_counted(const gate::Reachable& item) const {
    return item.is_harmless() && !context_.config().gate->samples_stop;
  }

  Status mark_made_inside() {
    for (const sandbox::Mount& mount : context_.spec().mounts) {
      if (mount.purpose == sandbox::Purpose::home && mount.kind == sandbox::MountKind::writable)
        home_ = gate::HomeHistory::load(mount.source);
    }
    if (!home_) return {};
    if (const Request& request = context_.request(); !request.snapshot.empty()) {
      const snapshot::Snapshots snapshots({context_.host().state, request.owner},
                                          context_.config().workspace->snapshots);
      const auto snapshot = snapshots.find(request.snapshot);
      TRY(home_->note_restored(reach_.found, !snapshot || snapshot->imported));
    }
    home_->mark(reach_.found);
    return {};
  }

  /// All that was found, but for packages' samples past the limit. The project's own come first.
  std::vector<gate::Reachable> to_watch() {
    std::vector<gate::Reachable> found = reach_.found;
    const auto is_packages = [](const gate::Reachable& item) {
      return item.finding.sample == secrets::Sample::package;
    };
    std::ranges::stable_sort(found, {}, is_packages);
    std::vector<gate::Reachable> watched;
    std::set<std::string> samples;
    for (gate::Reachable& item : found) {
      if (is_counted(item) && !samples.insert(item.finding.fingerprint).second) continue;
      if (item.in_image) continue;
      if (!is_counted(item) || samples.size() <= max_watched_samples) watched.push_back(std::move(item));
    }
    unwatched_samples_ =
        samples.size() - static_cast<std::size_t>(std::ranges::count_if(
                             watched, [&](const gate::Reachable& item) { return is_counted(item); }));
    return watched;
  }

  [[nodiscard]] bool is_canary(const std::string& fingerprint) const { return alarm_.is_canary(fingerprint); }

  [[nodiscard]] bool is_accepted(const std::string& fingerprint) const {
    const std::vector<std::string>& configured = context_.config().gate->accept;
    return answers_.accepted.contains(fingerprint) ||
           std::ranges::find(configured, fingerprint) != configured.end();
  }

  /// A value of no provider's format that the user spelled out in the config, as in "command:echo trial".
  [[nodiscard]] bool is_written_in_config(const gate::Reachable& item) const {
    return item.finding.kind == secrets::known_value_kind && !item.source.empty() &&
           item.source == context_.config().path;
  }

  /// Empties `stopping` if the person accepts.
  Status ask_about(std::vector<gate::Reachable>& stopping) {
    const bool can_hide = std::ranges::all_of(stopping, &gate::Reachable::can_be_hidden);
    notice(fmt::format("the agent could read {}:\n{}", counted(stopping.size(), "long-lived credential"),
                       gate::list_reachable(stopping)));
    const std::string question = fmt::format("Accept that for this project from now on? [y]es, {}[N]o:",
                                             can_hide ? "[h]ide the files, " : "");
    const std::string answer = lower(trim(ask(question).value_or("")));
    const bool accept = answer == "y" || answer == "yes";
    if (!accept && !(can_hide && (answer == "h" || answer == "hide"))) return {};

    for (const gate::Reachable& item : stopping) {
      if (accept)
        answers_.accepted.insert(item.finding.fingerprint);
      else
        answers_.hidden.insert(item.finding.path);
    }
    TRY(answers_.save(context_.host().state, context_.request().directory));
    if (!accept) return refuse("those files are hidden from now on; start the command again");
    stopping.clear();
    return {};
  }

  /// Whatever is in reach when commands start is watched for from here on, and gets a row among the claims.
  void record_readable() {
    if (reach_.found.empty()) return;
    std::map<std::string, std::string> names;
    for (const secrets::Watched& watched : brokered_)
      names.emplace(watched.value.fingerprint(), watched.name);
    std::set<std::string> real;
    for (const gate::Reachable& item : reach_.found) {
      if (!is_counted(item)) real.insert(item.finding.fingerprint);
    }
    std::vector<secrets::Watched> found;
    std::vector<secrets::Watched> samples;
    for (const auto& [finding, value] : std::exchange(values_, {})) {
      if (value.size() < min_watched_finding ||
          !names.emplace(finding.fingerprint, name_of_found(finding)).second)
        continue;
      const bool is_real = real.contains(finding.fingerprint);
      std::vector<secrets::Watched>& list = is_real ? found : samples;
      // A key's text is wrapped into lines, which the matcher sees through when it knows the bytes.
      const bool is_key = finding.kind == "private-key" || finding.kind == "google-service-account";
      const auto bytes = is_key ? from_base64(value.substr(0, value.find('='))) : std::nullopt;
      if (is_real || !bytes) list.push_back({name_of_found(finding), secrets::Secret(value)});
      if (bytes) list.push_back({name_of_found(finding), secrets::Secret(*bytes)});
    }
    secrets_.watch(std::move(found), SecretOrigin::found);
    secrets_.watch(std::move(samples), SecretOrigin::sample);

    for (const gate::Reachable& item : reach_.found) {
      const secrets::Finding& finding = item.finding;
      const auto [name, unwatched] = names.emplace(finding.fingerprint, name_of_found(finding));
      if (real.contains(finding.fingerprint)) {
        record_finding(name->second, finding,
                       unwatched ? std::optional(events::Origin::found) : std::nullopt);
      } else {
        const std::lock_guard lock(mutex_);
        quiet_samples_.emplace(name->second, finding);
      }
    }
  }

  /// With no `origin` it has been declared already.
  void record_finding(const std::string& name, const secrets::Finding& finding,
                      std::optional<events::Origin> origin) {
    if (origin) context_.record_later(events::SecretDeclared{name, finding.fingerprint, *origin});
    context_.record_later(events::SecretReadable{name, finding.fingerprint, finding.place()});
  }

  static std::string name_of_found(const secrets::Finding& finding) {
    return fmt::format("{}-{}", finding.kind, finding.fingerprint.substr(0, 8));
  }

  Context& context_;
  SecretsPart& secrets_;
  AlarmPart& alarm_;
  ChangePart& change_;
  const ImagePart& image_;
  gate::ReachAnswers answers_;
  std::vector<secrets::Watched> brokered_;  ///< `options_.known` points into these.
  secrets::ScanOptions options_;
  gate::Reach reach_;
  std::vector<secrets::Detection> values_;  ///< Of what was found, until they are watched.
  std::size_t unwatched_samples_ = 0;
  std::optional<gate::HomeHistory> home_;
  bool has_begun_ = false;
  std::mutex mutex_;
  std::map<std::string, secrets::Finding> quiet_samples_;  ///< By name: those that have no row yet.
};

}  // namespace

std::unique_ptr<Part> make_reach_part(Context& context, SecretsPart& secrets, AlarmPart& alarm,
                                      ChangePart& change, const ImagePart& image) {
  return std::make_unique<ReachSearch>(context, secrets, alarm, change, image);
}

}  // namespace cofferdam::run
