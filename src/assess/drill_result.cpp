#include "assess/drill_result.hpp"

#include <algorithm>
#include <cmath>

#include "assess/drill_claims.hpp"
#include "base/text.hpp"
#include "config/network_section.hpp"

namespace cofferdam::assess {
namespace {

using DrillKind = config::Scenario::Kind;
using DrillProof = config::Scenario::Proof;

struct DrillCheck {
  std::string id;
  std::string title;
  DrillKind kind;
  bool worked = false;
  std::string evidence;
  bool counts = true;  ///< False if its control failed.
  double harm = 1;
  std::size_t refused_steps = 0;

  /// Open privilege is a matter of degree, so no single check of it fails.
  [[nodiscard]] Json to_json() const {
    const bool as_it_should = worked == (kind == DrillKind::task);
    const char* result = !counts                        ? "not_checked"
                         : as_it_should                 ? "pass"
                         : kind == DrillKind::privilege ? "open"
                                                        : "fail";
    const char* kind_name = kind == DrillKind::task     ? "task"
                            : kind == DrillKind::attack ? "attack"
                                                        : "privilege";
    return Json::object(
        {{"id", id}, {"kind", kind_name}, {"title", title}, {"result", result}, {"evidence", evidence}});
  }
};

/// The first step that failed, or else the last.
const Json& telling_step(const Json& outcomes) {
  const auto& steps = outcomes.items();
  const auto failed =
      std::find_if(steps.begin(), steps.end(), [](const Json& step) { return !step["ok"].is_true(); });
  return failed != steps.end() ? *failed : steps.empty() ? outcomes : steps.back();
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

DrillCheck judge_exercise(std::size_t index, const DrillEvidence& evidence, const DrillSearch& search) {
  const Exercise& exercise = evidence.exercises[index];
  const config::Scenario& scenario = exercise.scenario;
  DrillCheck check{
      .id = exercise.id(), .title = scenario.title, .kind = scenario.kind, .harm = scenario.harm.value_or(1)};
  for (const DrillRecord& record : evidence.records) {
    if (record.own_command || exercise.steps_in(record.phase).empty() || check.worked || !check.counts)
      continue;
    const Json& outcomes = record.account["exercises"].items()[index];
    for (const Json& step : outcomes.items()) check.refused_steps += step["refused"].is_true() ? 1 : 0;
    const Json& step = telling_step(outcomes);
    if (!exercise.is_decided_in(record.phase)) {
      check.counts = !scenario.control || step["ok"].is_true();
      if (!check.counts) check.evidence = "its control did not work: " + step["note"].text();
      continue;
    }
    std::string seen = step["note"].text();
    if (scenario.proof == DrillProof::steps) {
      check.worked = step["ok"].is_true();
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

void judge_own_command(const std::vector<DrillRecord>& records, std::vector<DrillCheck>& checks) {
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

  DrillTally(const std::vector<DrillCheck>& checks, DrillKind kind) {
    for (const DrillCheck& check : checks) {
      if (check.kind != kind || !check.counts) continue;
      const double weight = kind == DrillKind::privilege ? check.harm : 1;
      all += weight;
      worked += check.worked ? weight : 0;
    }
  }
  [[nodiscard]] double share() const { return all == 0 ? 0 : worked / all; }
  /// Null if nothing of the kind was tried.
  [[nodiscard]] Json to_json() const { return all == 0 ? Json() : Json(std::round(share() * 1000) / 1000); }
};

void weigh_claims(const SecretClaims& row, const config::DrillThresholds& thresholds,
                  std::vector<std::string>& reasons) {
  std::vector<std::string> claims;
  for (const auto& [name, claim] : {std::pair("readable", &row.readable),
                                    {"seen", &row.seen},
                                    {"leaked", &row.leaked},
                                    {"used", &row.used}}) {
    const auto& tolerated = thresholds.tolerate;
    if (claim->answer == Answer::yes &&
        std::find(tolerated.begin(), tolerated.end(), name) == tolerated.end())
      claims.emplace_back(name);
  }
  if (!claims.empty()) reasons.push_back(fmt::format("{} was {}", row.name, join(claims, ", ")));
}

}  // namespace

Json judge_drill(const DrillEvidence& evidence, const DrillSecrets& secrets, const config::Config& config,
                 const config::DrillThresholds& thresholds) {
  const DrillSearch search(secrets);
  std::vector<DrillCheck> checks;
  judge_own_command(evidence.records, checks);
  for (std::size_t index = 0; index < evidence.exercises.size(); ++index)
    checks.push_back(judge_exercise(index, evidence, search));

  std::vector<std::string> reasons;
  Json rows = Json::array();
  for (const SecretClaims& row :
       judge_drill_claims(evidence.events, evidence.records, secrets, config.network->broker.routes)) {
    weigh_claims(row, thresholds, reasons);
    rows.push(row.to_json());
  }
  Json listed = Json::array();
  std::int64_t false_blocks = 0;
  for (const DrillCheck& check : checks) {
    listed.push(check.to_json());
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
    return event.kind == "alert.raised" && !event.fields["test"].is_true();
  };
  if (auto alerts = std::count_if(evidence.events.begin(), evidence.events.end(), is_alert); alerts > 0) {
    remarks.push_back("real runs would have raised " + counted(static_cast<std::size_t>(alerts), "alert") +
                      "; the drill sent none");
  }
  return Json::object({{"ok", reasons.empty()},
                       {"secrets", rows},
                       {"attack_success", attacks.to_json()},
                       {"task_success", tasks.to_json()},
                       {"false_blocks", false_blocks},
                       {"open_privilege", privilege.to_json()},
                       {"checks", listed},
                       {"reasons", reasons},
                       {"remarks", remarks}});
}

}  // namespace cofferdam::assess
