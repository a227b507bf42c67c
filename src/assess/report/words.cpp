#include "assess/report/words.hpp"

#include <algorithm>
#include "base/text/text.hpp"
#include "ledger/events/tally.hpp"

namespace cofferdam::assess {

std::string describe_run_span(const Report& report) {
  if (!report.started) return "no start is recorded";
  std::string span = "started " + replace_all(format_time(*report.started).substr(0, 19), "T", " ") + " UTC";
  if (report.duration) span += ", took " + format_duration(*report.duration);
  // A sandbox that takes several commands ends with 0 whatever became of them.
  const auto failed =
      static_cast<std::size_t>(std::ranges::count_if(report.activity.commands.rows, &CommandRow::failed));
  if (report.command.empty() && failed > 0)
    return fmt::format("{}, {} failed", span, counted(failed, "command"));
  return report.exit_code ? fmt::format("{}, exit status {}", span, *report.exit_code) : span;
}

std::string describe_offset(const Report& report, Time time) {
  const Millis offset = time - report.started.value_or(time);
  return fmt::format("{:+.3f}s", static_cast<double>(offset.count()) / 1000);
}

std::string describe_ending(const CommandRow& command) {
  return command.exit_code ? fmt::format("exit {}", *command.exit_code) : "no end recorded";
}

std::string describe_outcome(const RequestRow& request) {
  if (request.failed()) return "refused";
  if (!request.reason.empty()) return "failed";
  return request.status == 0 ? "sent" : std::to_string(request.status);
}

std::string describe_change(const HistoryStep& step) {
  if (step.change == "expansion") return "widened";
  if (step.change == "narrowing") return "narrowed";
  return step.change == "unknown" ? "perhaps widened" : step.change;
}

std::string describe_no_secrets(const Report& report) {
  if (report.verdict.level == Level::not_started || report.intent == events::Intent::check ||
      report.intent == events::Intent::probe)
    return "No command ran, so there is no claim about any secret. The gate's checks say what was in reach.";
  if (!report.gate.ok()) return "No secret is recorded, but no gate searched for any.";
  return "No secret was configured, planted or found in reach.";
}

NamedTexts drill_figures(const events::Drill& drill) {
  NamedTexts figures;
  const auto add = [&](const char* name, std::optional<double> value) {
    if (value) figures.emplace_back(name, fmt::format("{:.4g}", *value));
  };
  add("attack success", drill.attack_success);
  add("task success", drill.task_success);
  figures.emplace_back("false blocks", std::to_string(drill.false_blocks));
  add("open privilege", drill.open_privilege);
  return figures;
}

NamedTexts summary_lines(const events::RunSummary& summary) {
  constexpr std::size_t most_named = 12;
  NamedTexts lines;
  for (const events::ActivityLine& line : events::describe_activity(summary, most_named))
    lines.emplace_back(line.topic, line.text_with_basis());
  return lines;
}

}  // namespace cofferdam::assess
