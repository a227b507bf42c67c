#include "run/machine/doctor.hpp"

#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {
namespace {

Result<int> show_diagnosis(const Arguments& arguments, const Environment& host) {
  bool ok = true;
  Json checks = Json::array();
  for (const gate::Probe& finding : run::examine_machine(host)) {
    ok = ok && finding.result != gate::Outcome::fail;
    const char* word = finding.result == gate::Outcome::pass   ? "ok"
                       : finding.result == gate::Outcome::fail ? "fail"
                                                               : "limited";
    checks.push(Json::object({{"id", finding.id}, {"result", word}, {"evidence", finding.evidence}}));
    if (!arguments.has("--json"))
      print_line(
          fmt::format("{:<8} {:<9} {}", word, finding.id, replace_all(finding.evidence, "\n", "\n    ")));
  }
  if (arguments.has("--json")) print_json(Json::object({{"ok", ok}, {"checks", checks}}));
  return ok ? exit_yes : exit_no;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Say whether this machine can run sandboxes, and how to mend it if not",
          .example = "cofferdam doctor",
          .parameters = {{"--json", "print {ok, checks}"}},
          .action = show_diagnosis};
}

}  // namespace cofferdam::cli
