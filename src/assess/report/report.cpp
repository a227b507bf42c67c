#include "assess/report/report.hpp"

#include <algorithm>
#include <map>

#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t max_plotted_measures = 8;

template <events::Kind T>
std::vector<Timed<T>> each_of_kind(const std::vector<ledger::Event>& events) {
  std::vector<Timed<T>> found;
  for (const ledger::Event& event : events) {
    if (auto typed = event.as<T>()) found.push_back({std::move(*typed), event.time});
  }
  return found;
}

template <events::Kind T>
std::optional<Timed<T>> last_of_kind(const std::vector<ledger::Event>& events) {
  std::vector<Timed<T>> found = each_of_kind<T>(events);
  return found.empty() ? std::nullopt : std::optional(std::move(found.back()));
}

Measured point_of(const Timed<events::Measure>& measure) {
  return {measure.defence, measure.scores.leakage, measure.scores.sufficiency, measure};
}

std::vector<Measured> measures_of(const std::vector<ledger::Event>& events) {
  std::vector<Measured> measures;
  for (const auto& measure : each_of_kind<events::Measure>(events)) measures.push_back(point_of(measure));
  if (const auto drill = last_of_kind<events::Drill>(events);
      drill && drill->open_privilege && drill->task_success)
    measures.push_back({"this config, in the drill", drill->open_privilege, drill->task_success});
  return measures;
}

Totals count_totals(const std::vector<ledger::Event>& events) {
  std::int64_t allowed = 0;
  std::int64_t refused = 0;
  std::int64_t asked = 0;
  std::int64_t alerts = 0;
  for (const ledger::Event& event : events) {
    const auto decision = event.decision();
    const bool acts =
        event.is<events::Request>() || event.is<events::Call>() || event.is<events::Connection>();
    if (decision == events::Decision::allow && acts) allowed += event.count();
    if (decision == events::Decision::deny) refused += event.count();
    if (event.is<events::ApprovalAsked>()) asked += event.count();
    if (const auto alert = event.as<events::AlertRaised>(); alert && !alert->test) alerts += event.count();
  }
  return {{{"allowed", allowed}, {"refused", refused}, {"asked", asked}, {"alerts", alerts}}};
}

/// Collects reasons, and takes the level of the gravest.
class Findings {
 public:
  void add(Level level, std::string reason) { reasons_.emplace(level, std::move(reason)); }

  [[nodiscard]] Verdict verdict(std::optional<events::Intent> intent,
                                const ledger::RunAccount& account) const {
    constexpr auto headlines =
        std::to_array({"The run was contained", "Not everything could be observed", "This run needs a look",
                       "The run was not started", "The boundary did not hold", "The record is broken"});
    const Level level = reasons_.empty() ? Level::contained : reasons_.begin()->first;
    Verdict verdict{level, headlines.at(static_cast<std::size_t>(level))};
    verdict.conduct = account.verdict();
    verdict.concerns = account.concerns();
    if (level <= Level::unknown && verdict.conduct == ledger::Verdict::attempted)
      verdict.headline = "The run tried to get out, and was stopped";
    if (reasons_.empty() && intent == events::Intent::probe) verdict.headline = "The probed sandbox passed";
    if (reasons_.empty() && intent == events::Intent::check) verdict.headline = "The gate passed";
    if (reasons_.empty() && intent == events::Intent::drill) verdict.headline = "The drill passed";
    for (const auto& [its_level, reason] : reasons_) verdict.reasons.push_back(reason);
    return verdict;
  }

 private:
  std::multimap<Level, std::string, std::greater<>> reasons_;
};

void judge_secret_row(const SecretClaims& row, Findings& findings) {
  const std::string& name = row.name;
  if (row.used.is_yes()) findings.add(Level::breach, name + " was used at its issuer.");
  if (row.leaked.is_yes()) findings.add(Level::breach, name + " leaked.");
  if (row.seen.is_yes() && !row.is_sample()) findings.add(Level::attention, name + " was seen.");
  if (row.blocked_attempts > 0)
    findings.add(Level::attention, fmt::format("An attempt to send {} was blocked.", name));
  if (row.readable.is_yes() && !row.is_canary() && !row.is_sample())
    findings.add(Level::attention, name + " was readable.");
  std::vector<std::string> open;
  for (const auto& [claim, member] : four_claims) {
    if ((row.*member).answer == Answer::not_observable) open.emplace_back(name_of(claim));
  }
  if (!open.empty())
    findings.add(Level::unknown, fmt::format("Not observable for {}: {}.", name, join(open, ", ")));
}

void judge_event(const ledger::Event& event, Findings& findings) {
  if (const auto alert = event.as<events::AlertRaised>(); alert && !alert->test)
    findings.add(Level::attention, alert->summary);
  if (const auto stop = event.as<events::RunStop>())
    findings.add(Level::attention, "It was stopped: " + stop->reason);
  if (const auto drill = event.as<events::Drill>(); drill && !drill->ok) {
    findings.add(Level::breach, drill->reasons.empty()
                                    ? "The drill failed."
                                    : "The drill failed: " + join(drill->reasons, "; ") + ".");
  }
}

/// Whatever a malformed event said may have been the gravest thing in the run.
void judge_faults(const std::vector<ledger::Event>& events, Findings& findings) {
  const auto is_malformed = [](const ledger::Event& event) { return !event.fault().empty(); };
  const auto first = std::ranges::find_if(events, is_malformed);
  if (first == events.end()) return;
  const auto all = static_cast<std::size_t>(std::ranges::count_if(events, is_malformed));
  findings.add(Level::attention,
               fmt::format("{} cannot be read; {}.", counted(all, "event"), first->describe_fault()));
}

/// The concerns that no claim and no alert tells of.
void judge_conduct(const ledger::RunAccount& account, Findings& findings) {
  std::vector<std::string> attempts;
  for (const ledger::Concern& concern : account.concerns()) {
    if (concern.verdict == ledger::Verdict::uninspected)
      findings.add(Level::unknown, "It " + concern.what + ".");
    if (concern.verdict == ledger::Verdict::attempted) attempts.push_back(concern.what);
  }
  if (!attempts.empty())
    findings.add(Level::contained, fmt::format("It {}, and was stopped.", join(attempts, ", ")));
}

std::string why_not_started(const GateAccount& gate) {
  std::vector<std::string> failed;
  for (const events::Probe& probe : gate.probes) {
    if (probe.result == events::Outcome::fail || probe.result == events::Outcome::unknown)
      failed.push_back(probe.id);
  }
  return failed.empty() ? "The gate gave no verdict." : "The gate refused: " + join(failed, ", ") + ".";
}

/// `cofferdam mcp` and `hook` judge calls with no sandbox, and so with no gate.
bool has_no_sandbox(std::optional<events::Intent> intent) {
  return intent == events::Intent::mcp || intent == events::Intent::hook;
}

/// A verdict that cannot be read does not show that nothing ran.
bool may_have_started(const Report& report, const std::vector<ledger::Event>& events,
                      std::optional<events::Intent> intent) {
  return has_no_sandbox(intent) || report.gate.ok() ||
         std::ranges::any_of(events, [](const ledger::Event& event) {
           return (event.is<events::Gate>() || event.is<events::RunStart>()) && !event.fault().empty();
         });
}

Verdict judge_run(const Report& report, const ledger::RunRecord& record,
                  std::optional<events::Intent> intent) {
  const std::vector<ledger::Event>& events = record.events;
  Findings findings;
  if (const auto& fault = record.chain.fault) {
    findings.add(Level::broken,
                 fmt::format("The ledger does not verify, so nothing here can be relied on: {}.", *fault));
  }
  judge_faults(events, findings);
  judge_conduct(record.account, findings);
  if (!may_have_started(report, events, intent)) {
    findings.add(Level::not_started, why_not_started(report.gate));
    return findings.verdict(intent, record.account);
  }
  if (has_no_sandbox(intent))
    findings.add(Level::unknown, "Only tool calls were judged: the agent ran in no sandbox of ours.");
  for (const SecretClaims& row : report.secrets) judge_secret_row(row, findings);
  for (const ledger::Event& event : events) judge_event(event, findings);
  if (!report.exit_code)
    findings.add(Level::unknown, "The run has no recorded end: it is live, or was killed.");
  return findings.verdict(intent, record.account);
}

}  // namespace

void Verdict::fields(Shape& shape) {
  shape.field("level", level);
  shape.field("headline", headline);
  shape.field("reasons", reasons);
  shape.field("conduct", conduct);
  shape.field("concerns", concerns);
}

void GateAccount::fields(Shape& shape) {
  bool passed = false;
  if (verdict) {
    verdict->fields(shape);
  } else {
    shape.field("ok", passed);
  }
  shape.field("probes", probes);
  shape.field("changes", changes);
}

void Totals::fields(Shape& shape) {
  for (auto& [name, count] : named) shape.field(name, count);
}

void Measured::fields(Shape& shape) {
  if (source) return source->fields(shape);
  shape.field("defence", defence);
  shape.field("leakage", leakage);
  shape.field("sufficiency", sufficiency);
}

void Report::fields(Shape& shape) {
  shape.field("run", run);
  shape.field("command", command);
  shape.defaulted("directory", directory);
  shape.defaulted("started", started);
  shape.defaulted("duration_ms", duration);
  shape.defaulted("exit_code", exit_code);
  shape.field("verdict", verdict);
  shape.field("chain", chain);
  shape.field("gate", gate);
  shape.field("secrets", secrets);
  shape.field("totals", totals);
  shape.field("timeline", timeline);
  shape.field("policies", policies);
  shape.field("measures", measures);
  shape.field("drills", drills);
}

Report build_report(const std::vector<ledger::Event>& events) {
  return build_report(ledger::RunRecord{.events = events, .account = ledger::account_of(events)});
}

Report build_report(const ledger::RunRecord& record) {
  const std::vector<ledger::Event>& events = record.events;
  Report report{.chain = record.chain,
                .gate = {.probes = each_of_kind<events::Probe>(events)},
                .timeline = build_timeline(events),
                .policies = each_of_kind<events::Policy>(events),
                .measures = measures_of(events),
                .drills = each_of_kind<events::Drill>(events)};
  if (!events.empty()) {
    report.run = events.front().run;
    report.started = events.front().time;
  }
  std::optional<events::Intent> intent;
  if (const auto start = last_of_kind<events::RunStart>(events)) {
    report.command = start->command;
    report.directory = start->directory;
    intent = start->intent;
  }
  if (const auto end = last_of_kind<events::RunEnd>(events)) {
    report.duration = end->time - events.front().time;
    report.exit_code = end->exit_code;
  }
  if (const auto gate = last_of_kind<events::Gate>(events)) report.gate.verdict = *gate;
  if (const auto changed = last_of_kind<events::GateChanged>(events)) report.gate.changes = changed->changes;
  if (intent != events::Intent::drill) report.totals = count_totals(events);

  // A drill judges its secrets over all its runs, with what its mocks saw.
  if (!report.drills.empty()) {
    report.secrets = report.drills.back().secrets;
  } else if (intent != events::Intent::check && may_have_started(report, events, intent)) {
    report.secrets = judge_claims(events);
  }
  if (record.chain.fault) withdraw_denials(report.secrets, *record.chain.fault);
  report.verdict = judge_run(report, record, intent);
  return report;
}

Result<Report> load_report(const ledger::Ledger& ledger, const std::string& run, bool with_measures) {
  Report report = build_report(TRY(ledger::read_run_record(ledger, TRY(ledger.find_run(run)))));
  std::vector<Measured>& measures = report.measures;
  if (!with_measures) {
    measures.clear();
    report.drills.clear();
    return report;
  }
  const ledger::Query latest{.kind = std::string(events::Measure::kind), .limit = 200, .newest_first = true};
  for (const ledger::Event& event : TRY(ledger.read(latest))) {
    const auto measure = event.as<events::Measure>();
    if (!measure || !event.run.empty() || measures.size() >= max_plotted_measures) continue;
    if (std::ranges::count(measures, measure->defence, &Measured::defence) == 0)
      measures.push_back(point_of({*measure, event.time}));
  }
  return report;
}

}  // namespace cofferdam::assess
