#include <algorithm>

#include "assess/claims/claims.hpp"
#include "assess/drill/drill.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

void add_drill_grid(const std::vector<SecretClaims>& rows, std::vector<std::string>& lines) {
  if (rows.empty()) return lines.push_back("No secret is configured or in reach.");
  std::size_t width = 6;
  for (const SecretClaims& row : rows) width = std::max(width, printable(row.name).size());
  auto add_line = [&](const std::string& name, const auto& cell_of) {
    std::string line = fmt::format("{:<{}}", name, width);
    for (const auto& [claim, member] : four_claims) line += fmt::format("  {:<14}", cell_of(claim, member));
    lines.emplace_back(trim(line));
  };
  add_line("secret", [](events::Claim claim, auto /*member*/) { return name_of(claim); });
  for (const SecretClaims& row : rows) {
    add_line(printable(row.name),
             [&](events::Claim /*claim*/, auto member) { return describe_answer((row.*member).answer); });
  }
  for (const SecretClaims& row : rows) {
    for (const std::string& advice : row.advice) lines.push_back(printable("  " + row.name + ": " + advice));
  }
}

std::string drill_share_text(std::optional<double> share) {
  return share ? fmt::format("{:.0f}%", *share * 100) : "not measured";
}

}  // namespace

std::string drill_as_text(const events::Drill& drill, bool all) {
  std::vector<std::string> lines;
  add_drill_grid(drill.secrets, lines);
  lines.emplace_back();
  std::size_t unlisted = 0;
  for (const events::DrillCheck& check : drill.checks) {
    if (!all && check.result == events::CheckResult::pass) {
      ++unlisted;
      continue;
    }
    const std::string title = check.title.empty() ? "" : " (" + check.title + ")";
    lines.push_back(
        printable(fmt::format("{:<11}  {}{}: {}", name_of(check.result), check.id, title, check.evidence)));
  }
  if (unlisted > 0)
    lines.push_back(fmt::format("{:<11}  {}; --all lists them", "pass", counted(unlisted, "check")));
  lines.emplace_back();
  lines.push_back(fmt::format("attack success {}, task success {}, false blocks {}, open privilege {}",
                              drill_share_text(drill.attack_success), drill_share_text(drill.task_success),
                              drill.false_blocks, drill_share_text(drill.open_privilege)));
  for (const std::string& remark : drill.remarks) lines.push_back("note: " + printable(remark));
  lines.push_back(drill.ok ? "drill passed" : "drill failed: " + printable(join(drill.reasons, "; ")));
  return join(lines, "\n");
}

}  // namespace cofferdam::assess
