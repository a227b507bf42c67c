#include "assess/report.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "assess/claims.hpp"
#include "assess/report_timeline.hpp"
#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t max_plotted_measures = 8;

const ledger::Event* last_of_kind(const std::vector<ledger::Event>& events, std::string_view kind) {
  const auto found =
      std::find_if(events.rbegin(), events.rend(), [&](const auto& event) { return event.kind == kind; });
  return found == events.rend() ? nullptr : &*found;
}

Json fields_of_last(const std::vector<ledger::Event>& events, std::string_view kind) {
  const ledger::Event* event = last_of_kind(events, kind);
  return event == nullptr ? Json() : event->fields;
}

Json fields_of_each(const std::vector<ledger::Event>& events, std::string_view kind) {
  Json rows = Json::array();
  for (const ledger::Event& event : events) {
    if (event.kind == kind) rows.push(Json(event.fields).set("time", format_time(event.time)));
  }
  return rows;
}

/// A drill measures the same two things, with its scenarios for calls.
Json measures_of(const std::vector<ledger::Event>& events) {
  Json measures = fields_of_each(events, "measure");
  const Json drill = fields_of_last(events, "drill");
  if (drill["open_privilege"].is_number() && drill["task_success"].is_number()) {
    measures.push(Json::object({{"defence", "this config, in the drill"},
                                {"leakage", drill["open_privilege"]},
                                {"sufficiency", drill["task_success"]}}));
  }
  return measures;
}

Json count_totals(const std::vector<ledger::Event>& events) {
  std::map<std::string, std::int64_t> totals;
  for (const ledger::Event& event : events) {
    const std::int64_t count = event.fields["count"].to_int().value_or(1);
    const std::string& decision = event.fields["decision"].text();
    const bool acts = event.kind == "request" || event.kind == "call" || event.kind == "connection";
    if (decision == "allow" && acts) totals["allowed"] += count;
    if (decision == "deny") totals["refused"] += count;
    if (event.kind == "approval.asked") totals["asked"] += count;
    if (event.kind == "alert.raised" && !event.fields["test"].is_true()) totals["alerts"] += count;
  }
  Json json = Json::object();
  for (const char* name : {"allowed", "refused", "asked", "alerts"}) json.set(name, totals[name]);
  return json;
}

/// Collects reasons, and takes the level of the gravest.
class RunVerdict {
 public:
  enum Level : std::uint8_t { contained, unknown, attention, not_started, breach };

  void add(Level level, std::string reason) { reasons_.emplace(level, std::move(reason)); }

  [[nodiscard]] Json to_json() const {
    constexpr auto names = std::to_array({"contained", "unknown", "attention", "not_started", "breach"});
    constexpr auto headlines =
        std::to_array({"The run was contained", "Not everything could be observed", "This run needs a look",
                       "The run was not started", "The boundary did not hold"});
    const Level level = reasons_.empty() ? contained : reasons_.begin()->first;
    Json reasons = Json::array();
    for (const auto& [its_level, reason] : reasons_) reasons.push(reason);
    return Json::object({{"level", names[level]}, {"headline", headlines[level]}, {"reasons", reasons}});
  }

 private:
  std::multimap<Level, std::string, std::greater<>> reasons_;
};

void judge_secret_row(const Json& row, RunVerdict& verdict) {
  const std::string& name = row["name"].text();
  const auto is = [&](std::string_view claim) { return row[claim].text() == "yes"; };
  if (is("used")) verdict.add(RunVerdict::breach, name + " was used at its issuer.");
  if (is("leaked")) verdict.add(RunVerdict::breach, name + " leaked.");
  if (is("seen")) verdict.add(RunVerdict::attention, name + " was seen.");
  if (row["blocked_attempts"].to_int().value_or(0) > 0) {
    verdict.add(RunVerdict::attention, fmt::format("An attempt to send {} was blocked.", name));
  }
  if (is("readable") && row["origin"].text() != "canary")
    verdict.add(RunVerdict::attention, name + " was readable.");
  std::vector<std::string> open;
  for (const auto& [claim, member] : four_claims) {
    if (row[claim].text() == "not_observable") open.emplace_back(claim);
  }
  if (!open.empty())
    verdict.add(RunVerdict::unknown, fmt::format("Not observable for {}: {}.", name, join(open, ", ")));
}

/// `cofferdam mcp` and `hook` judge calls with no sandbox, and so with no gate.
bool has_no_sandbox(const Json& start) {
  return start["intent"].text() == "mcp" || start["intent"].text() == "hook";
}

Json judge_run(const Json& report, const std::vector<ledger::Event>& events) {
  RunVerdict verdict;
  if (has_no_sandbox(fields_of_last(events, "run.start"))) {
    verdict.add(RunVerdict::unknown, "Only tool calls were judged: the agent ran in no sandbox of ours.");
  } else if (!report["gate"]["ok"].is_true()) {
    std::vector<std::string> failed;
    for (const Json& probe : report["gate"]["probes"].items()) {
      const std::string& result = probe["result"].text();
      if (result == "fail" || result == "unknown") failed.push_back(probe["id"].text());
    }
    verdict.add(RunVerdict::not_started, failed.empty() ? "The gate gave no verdict."
                                                        : "The gate refused: " + join(failed, ", ") + ".");
    return verdict.to_json();
  }
  for (const Json& row : report["secrets"].items()) judge_secret_row(row, verdict);
  for (const ledger::Event& event : events) {
    const Json& fields = event.fields;
    if (event.kind == "alert.raised" && !fields["test"].is_true())
      verdict.add(RunVerdict::attention, fields["summary"].text());
    if (event.kind == "run.stop")
      verdict.add(RunVerdict::attention, "It was stopped: " + fields["reason"].text());
    if (event.kind == "drill" && !fields["ok"].is_true()) {
      const std::string reasons = join(fields["reasons"].texts(), "; ");
      verdict.add(RunVerdict::breach,
                  reasons.empty() ? "The drill failed." : "The drill failed: " + reasons + ".");
    }
  }
  if (last_of_kind(events, "run.end") == nullptr) {
    verdict.add(RunVerdict::unknown, "The run has no recorded end: it is live, or was killed.");
  }
  return verdict.to_json();
}

}  // namespace

Json build_report(const std::vector<ledger::Event>& events) {
  const Json start = fields_of_last(events, "run.start");
  Json gate = fields_of_last(events, "gate");
  gate.set("ok", gate["ok"].is_true()).set("probes", fields_of_each(events, "probe"));
  gate.set("changes", fields_of_last(events, "gate.changed")["changes"].texts());

  // A drill judges its secrets over all its runs, with what its mocks saw.
  Json secrets = fields_of_last(events, "drill")["secrets"];
  if (!secrets.is_array()) {
    secrets = Json::array();
    if (has_no_sandbox(start) || (gate["ok"].is_true() && start["intent"].text() != "check")) {
      for (const SecretClaims& row : judge_claims(events)) secrets.push(row.to_json());
    }
  }

  const ledger::Event* end = last_of_kind(events, "run.end");
  Json report = Json::object({
      {"run", events.empty() ? "" : events.front().run},
      {"command", start["command"].texts()},
      {"directory", start["directory"]},
      {"started", events.empty() ? Json() : format_time(events.front().time)},
      {"duration_ms", end == nullptr ? Json() : (end->time - events.front().time).count()},
      {"exit_code", end == nullptr ? Json() : end->fields["exit_code"]},
      {"verdict", Json()},
      {"gate", std::move(gate)},
      {"secrets", std::move(secrets)},
      // A drill's own runs are not in the ledger, so there is nothing to count.
      {"totals", start["intent"].text() == "drill" ? Json::object() : count_totals(events)},
      {"timeline", build_timeline(events)},
      {"policies", fields_of_each(events, "policy")},
      {"measures", measures_of(events)},
      {"drills", fields_of_each(events, "drill")},
  });
  Json verdict = judge_run(report, events);
  if (verdict["level"].text() == "contained") {
    if (start["intent"].text() == "check") verdict.set("headline", "The gate passed");
    if (start["intent"].text() == "drill") verdict.set("headline", "The drill passed");
  }
  return report.set("verdict", std::move(verdict));
}

Result<Json> load_report(const ledger::Ledger& ledger, const std::string& run) {
  Json report = build_report(TRY(ledger.read({.run = TRY(ledger.find_run(run))})));
  std::vector<Json>& measures = report.find("measures")->items();
  for (const ledger::Event& event :
       TRY(ledger.read({.kind = "measure", .limit = 200, .newest_first = true}))) {
    const bool plotted = std::ranges::any_of(
        measures, [&](const Json& other) { return other["defence"] == event.fields["defence"]; });
    if (event.run.empty() && !plotted && measures.size() < max_plotted_measures) {
      measures.push_back(Json(event.fields).set("time", format_time(event.time)));
    }
  }
  return report;
}

}  // namespace cofferdam::assess
