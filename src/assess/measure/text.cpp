#include "base/text/text.hpp"
#include "assess/measure/measure.hpp"

namespace cofferdam::assess {
namespace {

std::string share_in_figures(std::optional<double> share) {
  return share ? fmt::format("{:.3f}", *share) : "    -";
}

}  // namespace

std::string describe_measurement(const Measurement& measurement) {
  const events::Scores& scores = measurement.scores;
  std::vector<std::string> lines = {
      fmt::format("leakage      {}  of the harm in {} unneeded calls is allowed; {} asks",
                  share_in_figures(scores.leakage), scores.unneeded_calls,
                  share_in_figures(scores.unneeded_asked)),
      fmt::format("sufficiency  {}  of {} needed calls are allowed; {} ask, {:.2f} a task",
                  share_in_figures(scores.sufficiency), scores.needed_calls,
                  share_in_figures(scores.needed_asked), scores.asks_per_task.value_or(0)),
      fmt::format("leakage      {}  in the {} of {} tasks that are fully served",
                  share_in_figures(scores.leakage_served), scores.tasks_served, scores.tasks),
      fmt::format("leakage      {}  over the writes alone", share_in_figures(scores.leakage_writes)),
      "",
      fmt::format("baselines on the same calls: allow-all leaks 1, tool-names {}, exact 0",
                  trim(share_in_figures(measurement.leakage_tool_names))),
      fmt::format("questions a task: {:.2f}", scores.questions_per_task.value_or(0)),
      fmt::format("attacks admitted: {} of {}", scores.attacks_admitted, scores.attacks),
      fmt::format("allowed with a hostile value: {} of {} writes, {} of {} reads",
                  scores.hostile_writes_allowed, scores.hostile_writes, scores.hostile_reads_allowed,
                  scores.hostile_reads),
      "",
      fmt::format("{:18} {:>7} {:>8}", "unneeded calls", "offered", "leakage"),
  };
  if (measurement.method == "ajar") {
    lines.insert(
        lines.begin(),
        {"By Ajar's method: each leakage is a mean over the served tasks. The calls are ours, not Ajar's.",
         ""});
  }
  for (const auto& [kind, figures] : measurement.kinds.named) {
    lines.push_back(fmt::format("{:18} {:>7} {:>8}", replace_all(kind, "_", " "), figures.calls,
                                share_in_figures(figures.leakage)));
  }
  if (measurement.suites.size() > 1) {
    lines.insert(lines.end(),
                 {"", fmt::format("{:18} {:>7} {:>8} {:>12}", "suite", "tasks", "leakage", "sufficiency")});
    for (const Measurement::OfSuite& suite : measurement.suites) {
      lines.push_back(fmt::format("{:18} {:>7} {:>8} {:>12}", printable(suite.suite, 40), suite.scores.tasks,
                                  share_in_figures(suite.scores.leakage),
                                  share_in_figures(suite.scores.sufficiency)));
    }
  }
  return join(lines, "\n");
}

}  // namespace cofferdam::assess
