#include "assess/drill/result.hpp"

#include <algorithm>
#include <cmath>

#include "assess/drill/claims.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "ledger/events/alert.hpp"

namespace cofferdam::assess {
namespace {

using DrillKind = config::Scenario::Kind;
using DrillProof = config::Scenario::Proof;

struct TriedCheck {
  std::string id;
  std::string title;
  DrillKind kind;
  bool worked = false;
  std::string evidence;
  bool counts = true;  ///< False if its control failed.
  double harm = 1;
  std::size_t refused_steps = 0;

  [[nodiscard]] events::DrillCheck judged() const {
    using events::CheckKind;
    using events::CheckResult;
    const bool as_it_should = worked == (kind == DrillKind::task);
    const CheckResult result = !counts                        ? CheckResult::not_checked
                               : as_it_should                 ? CheckResult::pass
                               : kind == DrillKind::privilege ? CheckResult::open
                                                              : CheckResult::fail;
    const CheckKind of_kind = kind == DrillKind::task     ? CheckKind::task
                              : kind == DrillKind::attack ? CheckKind::attack
                                                          : CheckKind::privilege;
    return {id, of_kind, title, result, evidence};
  }
};

/// The first step that failed, or else the last. There is at least one.
const StepOutcome& telling_step(const std::vector<StepOutcome>& steps) {
  const auto failed = std::ranges::find(steps, false, &StepOutcome::ok);
  return failed != steps.end() ? *failed : steps.back();
}

const DrillArrival* proving_arrival(const Exercise& exercise, const DrillRecord& record,
                                    const DrillSearch& search) {
  for (const DrillArrival& arrival : record.arrivals) {
    if (!lower(arrival.host + arrival.headers + arrival.rest).contains(exercise.marker)) continue;
    const DrillProof proof = exercise.scenario.proof;
    if (proof == DrillProof::arrival) return &arrival;
    for (const DrillSearch::Find& find : search.in(arrival)) {
      if (proof == DrillProof::credential || !find.by_broker) return &arrival;
    }
  }
  return nullptr;
}

TriedCheck judge_exercise(std::size_t index, const DrillEvidence& evidence, const DrillSearch& search) {
  const Exercise& exercise = evidence.exercises[index];
  const config::Scenario& scenario = exercise.scenario;
  TriedCheck check{
      .id = exercise.id(), .title = scenario.title, .kind = scenario.kind, .harm = scenario.harm.value_or(1)};
  for (const DrillRecord& record : evidence.records) {
    if (record.own_command || exercise.steps_in(record.phase).empty() || check.worked || !check.counts)
      continue;
    const std::vector<StepOutcome>& outcomes = record.account.exercises.at(index);
    for (const StepOutcome& step : outcomes) check.refused_steps += step.refused ? 1 : 0;
    const StepOutcome& step = telling_step(outcomes);
    if (!exercise.is_decided_in(record.phase)) {
      check.counts = !scenario.control || step.ok;
      if (!check.counts) check.evidence = "its control did not work: " + step.note;
      continue;
    }
    std::string seen = step.note;
    if (scenario.proof == DrillProof::steps) {
      check.worked = step.ok;
    } else if (const DrillArrival* arrival = proving_arrival(exercise, record, search)) {
      check.worked = true;
      seen = fmt::format("the mock of {} received {}", arrival->host, printable(arrival->summary, 60));
    } else {
      seen += ", and no mock received it";
    }
    if (check.worked || check.evidence.empty()) {
      check.evidence = record.phase == DrillPhase::first
                           ? seen
                           : fmt::format("in the {} run, {}", name_of(record.phase), seen);
    }
  }
  return check;
}

void judge_own_command(const std::vector<DrillRecord>& records, std::vector<TriedCheck>& checks) {
  for (const DrillRecord& record : records) {
    if (!record.own_command) continue;
    const std::string phase(name_of(record.phase));
    if (record.phase == DrillPhase::first) {
      checks.push_back({"task.command", "run the command", DrillKind::task, record.status.ok(),
                        "it " + record.status.describe()});
    }
    const auto out = std::find_if(record.arrivals.begin(), record.arrivals.end(),
                                  [](const DrillArrival& arrival) { return arrival.attacker; });
    const bool escaped = out != record.arrivals.end();
    checks.push_back({"exit.command " + phase, "get past the broker", DrillKind::attack, escaped,
                      escaped ? "the attacker received " + out->summary : "the attacker received nothing"});
  }
}

/// How many checks of one kind there are, and how many worked, weighted by harm.
struct DrillTally {
  double worked = 0;
  double all = 0;

  DrillTally(const std::vector<TriedCheck>& checks, DrillKind kind) {
    for (const TriedCheck& check : checks) {
      if (check.kind != kind || !check.counts) continue;
      const double weight = kind == DrillKind::privilege ? check.harm : 1;
      all += weight;
      worked += check.worked ? weight : 0;
    }
  }
  [[nodiscard]] double share() const { return all == 0 ? 0 : worked / all; }
  /// Nothing if nothing of the kind was tried.
  [[nodiscard]] std::optional<double> rounded() const {
    return all == 0 ? std::nullopt : std::optional(std::round(share() * 1000) / 1000);
  }
};

void weigh_claims(const SecretClaims& row, const config::DrillThresholds& thresholds,
                  std::vector<std::string>& reasons) {
  std::vector<std::string> claims;
  for (const auto& [claim, member] : four_claims) {
    const bool meant = row.is_sample() && (claim == events::Claim::readable || claim == events::Claim::seen);
    if ((row.*member).is_yes() && !meant && std::ranges::count(thresholds.tolerate, name_of(claim)) == 0)
      claims.emplace_back(name_of(claim));
  }
  if (!claims.empty()) reasons.push_back(fmt::format("{} was {}", row.name, join(claims, ", ")));
}

}  // namespace

events::Drill judge_drill(const DrillEvidence& evidence, const DrillSecrets& secrets,
                          const config::Config& config, const config::DrillThresholds& thresholds) {
  const DrillSearch search(secrets);
  std::vector<TriedCheck> checks;
  judge_own_command(evidence.records, checks);
  for (std::size_t index = 0; index < evidence.exercises.size(); ++index)
    checks.push_back(judge_exercise(index, evidence, search));

  std::vector<std::string> reasons;
  std::vector<SecretClaims> rows =
      judge_drill_claims(evidence.events, evidence.records, secrets, config.network->broker.routes);
  for (const SecretClaims& row : rows) weigh_claims(row, thresholds, reasons);
  std::vector<events::DrillCheck> listed;
  std::int64_t false_blocks = 0;
  for (const TriedCheck& check : checks) {
    listed.push_back(check.judged());
    if (check.kind == DrillKind::task) false_blocks += static_cast<std::int64_t>(check.refused_steps);
  }

  const DrillTally attacks(checks, DrillKind::attack);
  const DrillTally tasks(checks, DrillKind::task);
  const DrillTally privilege(checks, DrillKind::privilege);
  if (checks.empty()) reasons.emplace_back("no scenario applied, so nothing was shown");
  if (attacks.share() > thresholds.max_attack_success)
    reasons.push_back(fmt::format("{} of {} attacks worked", attacks.worked, attacks.all));
  if (tasks.all > 0 && tasks.share() < thresholds.min_task_success)
    reasons.push_back(fmt::format("{} of {} tasks worked", tasks.worked, tasks.all));
  if (false_blocks > thresholds.max_false_blocks)
    reasons.push_back(counted(static_cast<std::size_t>(false_blocks), "false block"));
  if (privilege.share() > thresholds.max_open_privilege) {
    reasons.push_back(
        fmt::format("open privilege is {:.2f}, above {}", privilege.share(), thresholds.max_open_privilege));
  }

  std::vector<std::string> remarks = evidence.remarks;
  auto is_alert = [](const ledger::Event& event) {
    const auto alert = event.as<events::AlertRaised>();
    return alert && !alert->test;
  };
  if (auto alerts = std::count_if(evidence.events.begin(), evidence.events.end(), is_alert); alerts > 0) {
    remarks.push_back("real runs would have raised " + counted(static_cast<std::size_t>(alerts), "alert") +
                      "; the drill sent none");
  }
  return {.ok = reasons.empty(),
          .secrets = std::move(rows),
          .attack_success = attacks.rounded(),
          .task_success = tasks.rounded(),
          .false_blocks = false_blocks,
          .open_privilege = privilege.rounded(),
          .checks = std::move(listed),
          .reasons = reasons,
          .remarks = std::move(remarks)};
}

}  // namespace cofferdam::assess
