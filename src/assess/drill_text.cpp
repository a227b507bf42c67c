#include <algorithm>

#include "assess/drill.hpp"
#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

void add_drill_grid(const Json& rows, std::vector<std::string>& lines) {
  if (rows.items().empty()) return lines.push_back("No secret is configured or in reach.");
  std::size_t width = 6;
  for (const Json& row : rows.items()) width = std::max(width, printable(row["name"].text()).size());
  auto add_line = [&](const std::string& name, const auto& cell_of) {
    std::string line = fmt::format("{:<{}}", name, width);
    for (const char* claim : {"readable", "seen", "leaked", "used"})
      line += fmt::format("  {:<14}", cell_of(claim));
    lines.emplace_back(trim(line));
  };
  add_line("secret", [](const char* claim) { return claim; });
  for (const Json& row : rows.items()) {
    add_line(printable(row["name"].text()),
             [&](const char* claim) { return replace_all(row[claim].text(), "_", " "); });
  }
  for (const Json& row : rows.items()) {
    for (const std::string& advice : row["advice"].texts())
      lines.push_back(printable("  " + row["name"].text() + ": " + advice));
  }
}

std::string drill_share_text(const Json& share) {
  return share.is_number() ? fmt::format("{:.0f}%", share.to_double() * 100) : "not measured";
}

}  // namespace

std::string drill_as_text(const Json& result, bool all) {
  std::vector<std::string> lines;
  add_drill_grid(result["secrets"], lines);
  lines.emplace_back();
  std::size_t unlisted = 0;
  for (const Json& check : result["checks"].items()) {
    if (!all && check["result"].text() == "pass") {
      ++unlisted;
      continue;
    }
    const std::string title = check["title"].text().empty() ? "" : " (" + check["title"].text() + ")";
    lines.push_back(printable(fmt::format("{:<11}  {}{}: {}", check["result"].text(), check["id"].text(),
                                          title, check["evidence"].text())));
  }
  if (unlisted > 0)
    lines.push_back(fmt::format("{:<11}  {}; --all lists them", "pass", counted(unlisted, "check")));
  lines.emplace_back();
  lines.push_back(fmt::format("attack success {}, task success {}, false blocks {}, open privilege {}",
                              drill_share_text(result["attack_success"]),
                              drill_share_text(result["task_success"]), result["false_blocks"].dump(),
                              drill_share_text(result["open_privilege"])));
  for (const std::string& remark : result["remarks"].texts()) lines.push_back("note: " + printable(remark));
  lines.push_back(result["ok"].is_true()
                      ? "drill passed"
                      : "drill failed: " + printable(join(result["reasons"].texts(), "; ")));
  return join(lines, "\n");
}

}  // namespace cofferdam::assess
