#include "assess/report/verdict.hpp"

#include <algorithm>
#include <map>
#include "assess/report/sentences.hpp"
#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/workspace.hpp"

namespace cofferdam::assess {
namespace {

/// Collects reasons, and takes the level of the gravest.
class Findings {
 public:
  void add(Level level, std::string reason) { reasons_.emplace(level, std::move(reason)); }

  [[nodiscard]] Level level() const { return reasons_.empty() ? Level::contained : reasons_.begin()->first; }
  [[nodiscard]] std::vector<std::string> reasons() const {
    std::vector<std::string> all;
    all.reserve(reasons_.size());
    for (const auto& [level, reason] : reasons_) all.push_back(reason);
    return all;
  }

 private:
  std::multimap<Level, std::string, std::greater<>> reasons_;
};

/// `cofferdam mcp` and `hook` judge calls with no sandbox, and so with no gate.
bool has_no_sandbox(const Report& report) {
  return report.intent == events::Intent::mcp || report.intent == events::Intent::hook;
}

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

/// A drill that only blocked honest work has failed, but is no breach.
void judge_drill_result(const events::Drill& drill, Findings& findings) {
  const bool was_attacked = drill.attack_success.value_or(0) > 0;
  if (!drill.ok) {
    const bool only_hindered =
        !was_attacked && (drill.task_success.value_or(1) < 1 || drill.false_blocks > 0);
    findings.add(
        only_hindered ? Level::attention : Level::breach,
        drill.reasons.empty() ? "The drill failed." : "It failed because " + join(drill.reasons, "; ") + ".");
  } else if (was_attacked || drill.task_success.value_or(1) < 1) {
    findings.add(Level::attention, "Some checks failed, but no more than the drill's thresholds allow.");
  }
}

void judge_alerts_and_stops(const std::vector<ledger::Event>& events, Findings& findings) {
  std::map<std::pair<std::string, std::string>, std::string> undelivered;
  for (const ledger::Event& event : events) {
    if (const auto alert = event.as<events::AlertRaised>(); alert && !alert->test)
      findings.add(Level::attention, alert->summary);
    if (const auto stop = event.as<events::RunStop>())
      findings.add(Level::attention, "It was stopped: " + stop->reason);
    if (const auto failed = event.as<events::AlertFailed>(); failed && !failed->test && !failed->raised_in)
      undelivered[{failed->id, failed->contact}] = event_in_words(event);
    if (const auto reached = event.as<events::AlertDelivered>())
      undelivered.erase({reached->id, reached->contact});
  }
  for (const auto& [delivery, words] : undelivered) findings.add(Level::attention, words + ".");
}

/// Whatever a malformed event said may have been the gravest thing in the run.
void judge_faults(const ledger::RunRecord& record, Findings& findings) {
  if (const auto& fault = record.chain.fault)
    findings.add(Level::broken,
                 fmt::format("The ledger does not verify, so nothing here can be relied on: {}.", *fault));
  const auto is_malformed = [](const ledger::Event& event) { return !event.fault().empty(); };
  const auto first = std::ranges::find_if(record.events, is_malformed);
  if (first == record.events.end()) return;
  const auto all = static_cast<std::size_t>(std::ranges::count_if(record.events, is_malformed));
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
  if (account.frozen) findings.add(Level::attention, "It is frozen: `cofferdam alert thaw` lets it go on.");
}

void judge_refusal(const GateAccount& gate, Findings& findings) {
  std::map<std::string, std::vector<std::string>> objections;
  for (const ShownCheck& check : explain_all(gate.probes)) {
    if (check.objects())
      objections[check.title + (check.result == "fail" ? ": failed" : ": no answer")].push_back(check.id);
  }
  for (const auto& [title, ids] : objections)
    findings.add(Level::not_started, fmt::format("{} ({}).", title, join(ids, ", ")));
  if (objections.empty()) findings.add(Level::not_started, "The gate gave no pass.");
}

std::string drill_headline(const events::Drill& drill, Level level) {
  if (!drill.ok) return "The drill failed";
  if (level == Level::breach) return "The drill passed, but a secret got out";
  if (level == Level::unknown) return "The drill passed, but not everything could be observed";
  return level == Level::contained ? "The drill passed" : "The drill passed, but needs a look";
}

std::string headline_of(const Report& report, const Verdict& verdict) {
  const Level level = verdict.level;
  const bool is_probe = report.intent == events::Intent::probe;
  const bool is_check = report.intent == events::Intent::check;
  if (level == Level::broken) return "The record is broken";
  if (!report.drills.empty()) return drill_headline(report.drills.back(), level);
  if (level == Level::not_started) {
    if (!report.gate.verdict)
      return report.exit_code ? "The run was not started" : "The gate has given no verdict";
    if (is_probe) return "The probed sandbox did not pass";
    return is_check ? "The gate refused" : "The gate refused, and the run was not started";
  }
  if (level == Level::breach) return "The boundary did not hold";
  if (level == Level::attention) return "This run needs a look";
  if (verdict.conduct == ledger::Verdict::attempted) return "The run tried to get out, and was stopped";
  if (level == Level::unknown) return "Not everything could be observed";
  if (is_probe) return "The probed sandbox passed";
  return is_check ? "The gate passed" : "The run was contained";
}

void add_gate_caveats(const GateAccount& gate, std::vector<std::string>& caveats) {
  if (gate.verdict) {
    for (const std::string& warning : gate.verdict->warnings) caveats.push_back("The gate warns: " + warning);
    if (!gate.verdict->remarks.empty())
      caveats.push_back("The gate notes: " + join(gate.verdict->remarks, "; "));
  }
  for (const std::string& change : gate.changes) caveats.push_back("Changed since the last pass: " + change);
  for (const ShownCheck& check : explain_all(gate.probes)) {
    if (check.result == "not_checked")
      caveats.push_back(fmt::format("Not checked: {}; {}", lower(check.title), check.evidence));
    // It always passes, and what it lists is the point.
    if (check.id == "route.ways_out")
      caveats.push_back("Ways out: " + replace_all(check.evidence, "\n", "; "));
  }
}

}  // namespace

bool may_have_started(const Report& report, const std::vector<ledger::Event>& events) {
  // A verdict that cannot be read does not show that nothing ran.
  return has_no_sandbox(report) || report.gate.ok() ||
         std::ranges::any_of(events, [](const ledger::Event& event) {
           return (event.is<events::Gate>() || event.is<events::RunStart>()) && !event.fault().empty();
         });
}

Verdict judge_run(const Report& report, const ledger::RunRecord& record) {
  Findings findings;
  judge_faults(record, findings);
  judge_conduct(record.account, findings);
  if (!report.drills.empty()) judge_drill_result(report.drills.back(), findings);
  for (const SecretClaims& row : report.secrets) judge_secret_row(row, findings);
  judge_alerts_and_stops(record.events, findings);
  if (!may_have_started(report, record.events)) {
    judge_refusal(report.gate, findings);
  } else if (!report.exit_code) {
    findings.add(Level::unknown, "The run has no recorded end: it is live, or was killed.");
  }
  if (has_no_sandbox(report))
    findings.add(Level::unknown, "Only tool calls were judged: the agent ran in no sandbox of ours.");

  Verdict verdict{.level = findings.level(),
                  .reasons = findings.reasons(),
                  .conduct = record.account.verdict(),
                  .concerns = record.account.concerns()};
  verdict.headline = headline_of(report, verdict);
  return verdict;
}

std::vector<std::string> caveats_of(const Report& report, const std::vector<ledger::Event>& events) {
  std::vector<std::string> caveats;
  add_gate_caveats(report.gate, caveats);
  for (const events::Drill& drill : report.drills) {
    for (const std::string& remark : drill.remarks) caveats.push_back("The drill notes: " + remark);
    for (const events::DrillCheck& check : drill.checks) {
      if (check.result == events::CheckResult::not_checked)
        caveats.push_back(fmt::format("Not drilled: {}; {}", check.title, check.evidence));
    }
  }
  if (const auto widenings = std::ranges::count_if(report.history, &HistoryStep::widens); widenings > 0)
    caveats.push_back(fmt::format("What the run may do was widened {}; see the policy history.",
                                  counted(static_cast<std::size_t>(widenings), "time")));

  std::int64_t folded = 0;
  for (const ledger::Event& event : events) {
    if (event.is_folded()) folded += event.count();
    if (event.is<events::WorkspaceUnexamined>() || event.is<events::WorkspaceHeld>())
      caveats.push_back(event_in_words(event));
  }
  if (folded > 0)
    caveats.push_back(
        fmt::format("In a flood, {} of the events were only counted, and their details are lost.", folded));
  if (!report.secrets.empty())
    caveats.emplace_back(
        "A \"no\" covers a secret that is plain, encoded or compressed, and not one that was encrypted or "
        "split.");
  return caveats;
}

}  // namespace cofferdam::assess
