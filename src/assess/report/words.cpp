#include "assess/report/words.hpp"

#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

template <class Check>
std::vector<ShownCheck> shown_checks(const std::vector<Check>& checks) {
  std::vector<ShownCheck> shown;
  shown.reserve(checks.size());
  for (const Check& check : checks) {
    shown.push_back({check.id, std::string(name_of(check.result)), check.evidence,
                     check.result == decltype(check.result)::pass});
  }
  return shown;
}

}  // namespace

std::vector<ShownCheck> checks_of(const GateAccount& gate) {
  return shown_checks(gate.probes);
}

std::vector<ShownCheck> checks_of(const events::Drill& drill) {
  return shown_checks(drill.checks);
}

std::string describe_run_span(const Report& report) {
  if (!report.started) return "no start is recorded";
  std::string started =
      "started " + replace_all(format_time(*report.started).substr(0, 19), "T", " ") + " UTC";
  if (!report.duration || !report.exit_code) return started;
  return fmt::format("{}, took {}, exit status {}", started, format_duration(*report.duration),
                     *report.exit_code);
}

std::string describe_offset(const TimelineRow& row) {
  return fmt::format("{:+.3f}s", static_cast<double>(row.offset.count()) / 1000);
}

std::string describe_policy_step(const events::Policy& step) {
  return fmt::format("version {}: {}, approved by {} ({})", step.version, step.verdict, step.approved_by,
                     counted(step.policy["rules"].items().size(), "rule"));
}

std::vector<std::pair<std::string, std::string>> drill_figures(const events::Drill& drill) {
  std::vector<std::pair<std::string, std::string>> figures;
  const auto add = [&](const char* name, std::optional<double> value) {
    if (value) figures.emplace_back(name, fmt::format("{:.4g}", *value));
  };
  add("attack success", drill.attack_success);
  add("task success", drill.task_success);
  figures.emplace_back("false blocks", std::to_string(drill.false_blocks));
  add("open privilege", drill.open_privilege);
  return figures;
}

}  // namespace cofferdam::assess
