#include "assess/report_words.hpp"

#include "base/text.hpp"

namespace cofferdam::assess {

std::string describe_run_span(const Json& report) {
  std::string started = "started " + replace_all(report["started"].text().substr(0, 19), "T", " ") + " UTC";
  if (report["duration_ms"].is_null()) return started;
  return fmt::format("{}, took {}, exit status {}", started,
                     format_duration(Millis(report["duration_ms"].to_int().value_or(0))),
                     report["exit_code"].dump());
}

std::string describe_offset(const Json& row) {
  return fmt::format("{:+.3f}s", row["offset_ms"].to_double() / 1000);
}

std::string describe_policy_step(const Json& policy) {
  std::string text = "version " + policy["version"].dump();
  if (!policy["verdict"].text().empty()) text += ": " + policy["verdict"].text();
  if (!policy["approved_by"].text().empty()) text += ", approved by " + policy["approved_by"].text();
  const Json& rules = policy["policy"]["rules"];
  return rules.is_array() ? fmt::format("{} ({})", text, counted(rules.items().size(), "rule")) : text;
}

std::string describe_defence(const Json& measure) {
  return measure["defence"].is_string() ? measure["defence"].text() : "this policy";
}

std::vector<std::pair<std::string, std::string>> drill_figures(const Json& drill) {
  std::vector<std::pair<std::string, std::string>> figures;
  for (const auto& [key, value] : drill.members()) {
    if (key == "ok" || key == "time") continue;
    const std::string name = replace_all(key, "_", " ");
    if (value.is_number()) figures.emplace_back(name, fmt::format("{:.4g}", value.to_double()));
    if (value.is_bool()) figures.emplace_back(name, value.is_true() ? "yes" : "no");
    if (value.is_string()) figures.emplace_back(name, value.text());
  }
  return figures;
}

std::string check_result(const Json& check) {
  if (check["ok"].is_bool()) return check["ok"].is_true() ? "pass" : "fail";
  return check["result"].text();
}

}  // namespace cofferdam::assess
