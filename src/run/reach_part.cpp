#include <algorithm>
#include <map>

#include "base/console.hpp"
#include "base/encoding.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "config/gate_section.hpp"
#include "gate/reach.hpp"
#include "gate/reach_answers.hpp"
#include "run/alarm_part.hpp"
#include "run/change_part.hpp"
#include "run/parts.hpp"
#include "run/secrets_part.hpp"

namespace cofferdam::run {
namespace {

/// A found password shorter than this is likely a word, and watching for it would refuse innocent requests.
constexpr std::size_t min_watched_finding = 10;

class ReachSearch final : public Part {
 public:
  ReachSearch(Context& context, SecretsPart& secrets, AlarmPart& alarm, ChangePart& change)
      : context_(context), secrets_(secrets), alarm_(alarm), change_(change) {}

  Status plan(sandbox::Spec& spec) override {
    // Answers are the local user's, and do not speak for the users of a server.
    if (!context_.request().owner.empty()) return {};
    answers_ = TRY(gate::ReachAnswers::load(context_.host().state, context_.request().directory));
    for (const std::string& path : answers_.hidden) {
      spec.mounts.push_back({sandbox::MountKind::hidden, sandbox::Purpose::configured, path});
    }
    return {};
  }

  /// The search needs only the spec, so it runs while init is building the sandbox.
  Status attach() override {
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
    secrets::ScanOptions shown = options_;
    shown.progress = [&](std::size_t done, std::size_t total) { progress.update(done, total); };
    reach_ = TRY(gate::search_reach(context_.spec(), shown));
    // A snapshot would bring the file back, and a server's users cannot reach the host's files.
    if (!context_.request().snapshot.empty() || !context_.request().owner.empty()) {
      for (gate::Reachable& item : reach_.found) item.in_kept_home = false;
    }
    std::erase_if(reach_.found, [this, time = now()](const gate::Reachable& item) {
      return is_canary(item.finding.fingerprint) || (item.finding.expires && *item.finding.expires < time);
    });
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
      return !item.finding.is_long_lived(time) || is_accepted(item.finding.fingerprint);
    });
    if (!stopping.empty() && context_.request().interactive && can_ask()) TRY(ask_about(stopping));
    gate::report_reach(reach_, stopping, report);
    return {};
  }

  Status begin() override {
    record_readable();
    if (brokered_.empty()) return {};
    std::vector<std::string> names;
    names.reserve(brokered_.size());
    for (const secrets::Watched& watched : brokered_) names.push_back(watched.name);
    const std::string detail =
        fmt::format("the gate searched {} and {}; {}", counted(reach_.variables, "variable"),
                    counted(reach_.files, "file"), reach_.skipped.describe());
    context_.record_later("secret.coverage", Json::object({{"claim", "readable"},
                                                           {"complete", reach_.skipped.too_large == 0},
                                                           {"detail", detail},
                                                           {"secrets", names}}));
    return {};
  }

 private:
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

  /// Whatever is in reach when commands start gets a row among the claims, and is watched for from here on.
  void record_readable() {
    if (reach_.found.empty()) return;
    std::map<std::string, std::string> names;
    for (const secrets::Watched& watched : brokered_)
      names.emplace(watched.value.fingerprint(), watched.name);
    std::vector<secrets::Watched> found;
    for (const secrets::Detection& detection :
         gate::values_in_reach(context_.spec(), reach_.found, options_)) {
      const secrets::Finding& finding = detection.finding;
      if (!names.contains(finding.fingerprint) && detection.value.size() >= min_watched_finding) {
        found.push_back({name_of_found(finding), secrets::Secret(detection.value)});
        names.emplace(finding.fingerprint, found.back().name);
        // A key's text is wrapped into lines, which the matcher sees through when it knows the bytes.
        const auto bytes = from_base64(detection.value.substr(0, detection.value.find('=')));
        if (finding.kind == "private-key" && bytes)
          found.push_back({name_of_found(finding), secrets::Secret(*bytes)});
      }
    }
    secrets_.watch(std::move(found), SecretOrigin::found);

    for (const gate::Reachable& item : reach_.found) {
      const secrets::Finding& finding = item.finding;
      const auto [name, unwatched] = names.emplace(finding.fingerprint, name_of_found(finding));
      const Json about = Json::object({{"secret", name->second}, {"fingerprint", finding.fingerprint}});
      if (unwatched) context_.record_later("secret.declared", Json(about).set("origin", "found"));
      context_.record_later("secret.readable", Json(about).set("place", finding.place()));
    }
  }

  static std::string name_of_found(const secrets::Finding& finding) {
    return fmt::format("{}-{}", finding.kind, finding.fingerprint.substr(0, 8));
  }

  Context& context_;
  SecretsPart& secrets_;
  AlarmPart& alarm_;
  ChangePart& change_;
  gate::ReachAnswers answers_;
  std::vector<secrets::Watched> brokered_;  ///< `options_.known` points into these.
  secrets::ScanOptions options_;
  gate::Reach reach_;
};

}  // namespace

std::unique_ptr<Part> make_reach_part(Context& context, SecretsPart& secrets, AlarmPart& alarm,
                                      ChangePart& change) {
  return std::make_unique<ReachSearch>(context, secrets, alarm, change);
}

}  // namespace cofferdam::run
