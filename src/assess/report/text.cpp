#include <algorithm>

#include "assess/report/report.hpp"
#include "assess/report/words.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

/// Every line passes through `printable`, so no text of the agent's can start a line of its own.
class TextReport {
 public:
  explicit TextReport(const Report& report) : report_(report) {}

  std::string write() {
    line(report_.verdict.headline);
    for (const std::string& reason : report_.verdict.reasons) line("  - " + reason);
    heading("Run " + report_.run);
    if (!report_.command.empty()) line("  " + printable(shell_quote(report_.command), 200));
    line("  " + describe_run_span(report_));
    std::vector<std::string> totals;
    totals.reserve(report_.totals.named.size());
    for (const auto& [name, count] : report_.totals.named)
      totals.push_back(fmt::format("{} {}", count, name));
    if (!totals.empty()) line("  " + join(totals, ", "));

    if (!report_.caveats.empty()) heading("Caveats");
    for (const std::string& caveat : report_.caveats) line("  - " + caveat);
    write_gate();
    write_secrets();
    write_activity();
    write_drills();
    write_policies();
    write_timeline();
    return join(lines_, "\n");
  }

 private:
  void line(std::string_view text) { lines_.push_back(printable(text)); }

  void heading(std::string_view text) {
    line("");
    line(text);
  }

  void write_checks(const std::vector<ShownCheck>& checks) {
    std::size_t passed = 0;
    for (const ShownCheck& check : checks) {
      if (check.passed()) {
        ++passed;
        continue;
      }
      line(fmt::format("  {:<12}{} ({})", check.result, check.title, check.id));
      const auto detail = [&](std::string_view text) { line(fmt::format("{:14}{}", "", text)); };
      for (const std::string_view part : split(check.evidence, '\n')) detail(part);
      if (check.next_step.empty()) continue;
      detail(check.meaning);
      detail("Next: " + check.next_step);
    }
    line(fmt::format("  {} of {} passed", passed, checks.size()));
  }

  void write_gate() {
    const GateAccount& gate = report_.gate;
    if (gate.probes.empty()) return heading("Gate: not run");
    heading(fmt::format("Gate: {}", !gate.verdict ? "no verdict" : gate.ok() ? "passed" : "refused"));
    write_checks(explain_all(gate.probes));
    if (gate.backend) line("  back end " + *gate.backend);
    if (gate.verdict) line("  fingerprint " + gate.verdict->fingerprint);
  }

  void write_secrets() {
    const std::vector<SecretClaims>& rows = report_.secrets;
    if (rows.empty()) {
      heading("Secrets");
      return line("  " + describe_no_secrets(report_));
    }
    std::size_t width = 7;
    for (const SecretClaims& row : rows) width = std::max(width, printable(row.name).size());
    const auto grid_line = [&](const std::string& name, const auto& cell) {
      std::string text = fmt::format("{:<{}}", name, width + 4);
      for (const auto& [claim, member] : four_claims) text += fmt::format("{:<16}", cell(claim, member));
      return text.substr(0, text.find_last_not_of(' ') + 1);
    };
    heading(grid_line("Secrets", [](events::Claim claim, auto /*member*/) { return name_of(claim); }));
    for (const SecretClaims& row : rows) {
      line(grid_line("  " + printable(row.name), [&](events::Claim /*claim*/, auto member) {
        return describe_answer((row.*member).answer);
      }));
    }
    for (const SecretClaims& row : rows) {
      heading(fmt::format("  {} ({}, {})", row.name, row.origin, row.fingerprint));
      for (const auto& [claim, member] : four_claims)
        line(fmt::format("    {:<10}{}", name_of(claim), join((row.*member).evidence, "; ")));
      for (const std::string& advice : row.advice) line("    advice    " + advice);
    }
  }

  void write_drills() {
    for (const events::Drill& drill : report_.drills) {
      heading(fmt::format("Drill: {}", drill.ok ? "passed" : "failed"));
      for (const auto& [name, value] : drill_figures(drill)) line(fmt::format("  {}: {}", name, value));
      write_checks(explain_all(drill.checks));
    }
  }

  void write_activity() {
    const Activity& activity = report_.activity;
    if (!activity.summary) return;
    heading("Activity");
    for (const auto& [name, value] : summary_lines(*activity.summary))
      line(fmt::format("  {:<10}{}", name, value));
    for (const std::string& command : activity.summary->command_lines) line("  $ " + command);
  }

  void write_policies() {
    if (!report_.history.empty()) heading("Policy history");
    for (const HistoryStep& step : report_.history) {
      line(fmt::format("  {:<10}{}", describe_change(step) + " ", step.title));
      for (const std::string& rule : step.removed) line("    - " + rule);
      for (const std::string& rule : step.added) line("    + " + rule);
      for (const std::string& rule : step.in_force) {
        if (step.widens() && step.added.empty()) line("    in force: " + rule);
      }
      if (!step.example.empty()) line("    newly allows " + step.example);
    }
    if (!report_.measures.empty()) heading("Open privilege");
    for (const Measured& measure : report_.measures) {
      line(fmt::format("  leakage {:.3f}, sufficiency {:.3f}: {}", measure.leakage.value_or(0),
                       measure.sufficiency.value_or(0), measure.defence));
    }
  }

  void write_timeline() {
    heading("Timeline");
    for (const TimelineRow& row : report_.timeline.rows) {
      line(fmt::format("  {:>10}  {:<8} {:<18} {}{}", describe_offset(report_, row.time),
                       row.tone == Tone::note ? "" : events::name_of(row.tone), row.kind, row.text,
                       row.count > 1 ? fmt::format(" ({} times)", row.count) : ""));
    }
    if (report_.timeline.omitted > 0)
      line(fmt::format("  and {} more, which `cofferdam log` lists", report_.timeline.omitted));
  }

  const Report& report_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string report_as_text(const Report& report) {
  return TextReport(report).write();
}

}  // namespace cofferdam::assess
