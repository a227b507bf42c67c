#include "assess/report/report.hpp"

#include <algorithm>
#include <map>

#include "assess/report/backend.hpp"
#include "assess/report/verdict.hpp"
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
  shape.defaulted("backend", backend);
  std::vector<ShownCheck> findings = explain_all(probes);
  std::erase_if(findings, [](const ShownCheck& check) { return check.passed(); });
  shape.field("findings", findings);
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
  shape.defaulted("intent", intent);
  shape.defaulted("started", started);
  shape.defaulted("duration_ms", duration);
  shape.defaulted("exit_code", exit_code);
  shape.field("verdict", verdict);
  shape.field("caveats", caveats);
  shape.field("chain", chain);
  shape.field("gate", gate);
  shape.field("secrets", secrets);
  shape.field("totals", totals);
  shape.field("timeline", timeline);
  shape.field("activity", activity);
  shape.field("history", history);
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
                .activity = build_activity(events),
                .history = build_history(events),
                .policies = each_of_kind<events::Policy>(events),
                .measures = measures_of(events),
                .drills = each_of_kind<events::Drill>(events)};
  if (!events.empty()) {
    report.run = events.front().run;
    report.started = events.front().time;
  }
  if (const auto start = last_of_kind<events::RunStart>(events)) {
    report.command = start->command;
    report.directory = start->directory;
    report.intent = start->intent;
  }
  if (const auto end = last_of_kind<events::RunEnd>(events)) {
    report.duration = end->time - events.front().time;
    report.exit_code = end->exit_code;
  }
  if (const auto gate = last_of_kind<events::Gate>(events)) report.gate.verdict = *gate;
  if (report.intent && report.gate.verdict)
    report.gate.backend = backend_shown(*report.intent, *report.gate.verdict);
  if (const auto changed = last_of_kind<events::GateChanged>(events)) report.gate.changes = changed->changes;
  if (report.intent != events::Intent::drill) report.totals = count_totals(events);

  // A drill judges its secrets over all its runs, with what its mocks saw.
  if (!report.drills.empty()) {
    report.secrets = report.drills.back().secrets;
  } else if (report.intent != events::Intent::check && may_have_started(report, events)) {
    report.secrets = judge_claims(events);
  }
  if (record.chain.fault) withdraw_denials(report.secrets, *record.chain.fault);
  report.verdict = judge_run(report, record);
  report.caveats = caveats_of(report, events);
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
