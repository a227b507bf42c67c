#include "assess/measure.hpp"
#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

std::string share_in_figures(const Json& share) {
  return share.is_number() ? fmt::format("{:.3f}", share.to_double()) : "    -";
}

}  // namespace

std::string describe_measurement(const Json& measurement) {
  const auto share = [&](std::string_view key) { return share_in_figures(measurement[key]); };
  const auto count = [&](std::string_view key) { return measurement[key].number_text(); };
  std::vector<std::string> lines = {
      fmt::format("leakage      {}  of the harm in {} unneeded calls is allowed; {} asks", share("leakage"),
                  count("unneeded_calls"), share("unneeded_asked")),
      fmt::format("sufficiency  {}  of {} needed calls are allowed; {} ask, {:.2f} a task",
                  share("sufficiency"), count("needed_calls"), share("needed_asked"),
                  measurement["asks_per_task"].to_double()),
      fmt::format("leakage      {}  in the {} of {} tasks that are fully served", share("leakage_served"),
                  count("tasks_served"), count("tasks")),
      fmt::format("leakage      {}  over the writes alone", share("leakage_writes")),
      "",
      fmt::format("attacks admitted: {} of {}", count("attacks_admitted"), count("attacks")),
      fmt::format("allowed with a hostile value: {} of {} writes, {} of {} reads",
                  count("hostile_writes_allowed"), count("hostile_writes"), count("hostile_reads_allowed"),
                  count("hostile_reads")),
      "",
      fmt::format("{:18} {:>7} {:>8}", "unneeded calls", "offered", "leakage"),
  };
  for (const auto& [kind, figures] : measurement["kinds"].members()) {
    lines.push_back(fmt::format("{:18} {:>7} {:>8}", replace_all(kind, "_", " "),
                                figures["calls"].number_text(), share_in_figures(figures["leakage"])));
  }
  if (measurement["suites"].items().size() > 1) {
    lines.insert(lines.end(),
                 {"", fmt::format("{:18} {:>7} {:>8} {:>12}", "suite", "tasks", "leakage", "sufficiency")});
    for (const Json& suite : measurement["suites"].items()) {
      lines.push_back(fmt::format("{:18} {:>7} {:>8} {:>12}", printable(suite["suite"].text(), 40),
                                  suite["tasks"].number_text(), share_in_figures(suite["leakage"]),
                                  share_in_figures(suite["sufficiency"])));
    }
  }
  return join(lines, "\n");
}

}  // namespace cofferdam::assess
