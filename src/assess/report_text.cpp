#include <algorithm>

#include "assess/claims.hpp"
#include "assess/report.hpp"
#include "assess/report_words.hpp"
#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

/// Every line passes through `printable`, so no text of the agent's can start a line of its own.
class TextReport {
 public:
  explicit TextReport(const Json& report) : report_(report) {}

  std::string write() {
    line(report_["verdict"]["headline"].text());
    for (const Json& reason : report_["verdict"]["reasons"].items()) line("  - " + reason.text());
    heading("Run " + report_["run"].text());
    if (!report_["command"].items().empty())
      line("  " + printable(shell_quote(report_["command"].texts()), 200));
    line("  " + describe_run_span(report_));
    std::vector<std::string> totals;
    for (const auto& [name, count] : report_["totals"].members()) totals.push_back(count.dump() + " " + name);
    if (!totals.empty()) line("  " + join(totals, ", "));

    write_gate();
    write_secrets();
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

  void write_checks(const Json& checks) {
    std::size_t passed = 0;
    for (const Json& check : checks.items()) {
      const std::string result = check_result(check);
      if (result == "pass") {
        ++passed;
        continue;
      }
      line(fmt::format("  {:<12}{}", result, check["id"].text()));
      for (const std::string_view part : split(check["evidence"].text(), '\n'))
        line(fmt::format("{:14}{}", "", part));
    }
    line(fmt::format("  {} of {} passed", passed, checks.items().size()));
  }

  void write_gate() {
    const Json& gate = report_["gate"];
    if (gate["probes"].items().empty()) return heading("Gate: not run");
    heading(fmt::format("Gate: {}", gate["ok"].is_true() ? "passed" : "refused"));
    write_checks(gate["probes"]);
    if (gate["fingerprint"].is_string()) line("  fingerprint " + gate["fingerprint"].text());
    for (const Json& change : gate["changes"].items()) line("  changed: " + change.text());
    for (const Json& warning : gate["warnings"].items()) line("  warning: " + warning.text());
  }

  void write_secrets() {
    const std::vector<Json>& rows = report_["secrets"].items();
    if (rows.empty()) return heading("Secrets: none");
    std::size_t width = 7;
    for (const Json& row : rows) width = std::max(width, printable(row["name"].text()).size());
    const auto grid_line = [&](const std::string& name, const auto& cell) {
      std::string text = fmt::format("{:<{}}", name, width + 4);
      for (const auto& [claim, member] : four_claims) text += fmt::format("{:<16}", cell(claim));
      return text.substr(0, text.find_last_not_of(' ') + 1);
    };
    heading(grid_line("Secrets", [](std::string_view claim) { return claim; }));
    for (const Json& row : rows) {
      line(grid_line("  " + printable(row["name"].text()),
                     [&](std::string_view claim) { return replace_all(row[claim].text(), "_", " "); }));
    }
    for (const Json& row : rows) {
      heading(
          fmt::format("  {} ({}, {})", row["name"].text(), row["origin"].text(), row["fingerprint"].text()));
      for (const auto& [claim, member] : four_claims) {
        line(fmt::format("    {:<10}{}", claim, join(row["evidence"][claim].texts(), "; ")));
      }
      for (const Json& advice : row["advice"].items()) line("    advice    " + advice.text());
    }
  }

  void write_drills() {
    for (const Json& drill : report_["drills"].items()) {
      heading(fmt::format("Drill: {}", drill["ok"].is_true() ? "passed" : "failed"));
      for (const auto& [name, value] : drill_figures(drill)) line(fmt::format("  {}: {}", name, value));
      if (drill["checks"].is_array()) write_checks(drill["checks"]);
    }
  }

  void write_policies() {
    if (!report_["policies"].items().empty()) heading("Policy");
    for (const Json& policy : report_["policies"].items()) {
      line("  " + describe_policy_step(policy));
      if (!policy["witness"].is_null()) line("    newly allows " + policy["witness"].dump());
    }
    if (!report_["measures"].items().empty()) heading("Open privilege");
    for (const Json& measure : report_["measures"].items()) {
      line(fmt::format("  leakage {:.3f}, sufficiency {:.3f}: {}", measure["leakage"].to_double(),
                       measure["sufficiency"].to_double(), describe_defence(measure)));
    }
  }

  void write_timeline() {
    heading("Timeline");
    for (const Json& row : report_["timeline"]["rows"].items()) {
      const std::string& tone = row["tone"].text();
      const std::int64_t count = row["count"].to_int().value_or(1);
      line(fmt::format("  {:>10}  {:<8} {:<18} {}{}", describe_offset(row), tone == "note" ? "" : tone,
                       row["kind"].text(), row["text"].text(),
                       count > 1 ? fmt::format(" ({} times)", count) : ""));
    }
    if (const Json& omitted = report_["timeline"]["omitted"]; omitted != Json(0)) {
      line(fmt::format("  and {} more, which `cofferdam log` lists", omitted.dump()));
    }
  }

  const Json& report_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string report_as_text(const Json& report) {
  return TextReport(report).write();
}

}  // namespace cofferdam::assess
