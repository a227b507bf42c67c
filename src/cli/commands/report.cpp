#include "assess/report/report.hpp"

#include <unistd.h>

#include "base/console/console.hpp"
#include "base/os/fd.hpp"
#include "base/os/files.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {
namespace {

Result<int> print_report(const Arguments& arguments, const Environment& host) {
  const bool html = arguments.has("--html");
  if (html && arguments.has("--json")) return bad_input("choose one of --html and --json");
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const assess::Report report = TRY(assess::load_report(ledger, arguments.get("RUN").value_or("")));
  const std::string text =
      html ? assess::report_as_html(report)
           : (arguments.has("--json") ? encode(report).dump() : assess::report_as_text(report)) + "\n";

  std::optional<std::string> path = arguments.get("--output");
  // Nobody wants a page's source on their screen.
  if (!path && html && isatty(STDOUT_FILENO) != 0) path = fmt::format("cofferdam-report-{}.html", report.run);
  if (!path) {
    TRY(write_all(STDOUT_FILENO, text));
    return exit_yes;
  }
  TRY(write_file(host.resolve(*path, host.directory), text, 0644));
  notice("wrote " + *path);
  return exit_yes;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Show a run's verdict, its gate, the claims about each secret and a timeline",
          .example = "cofferdam report --html --output report.html",
          .parameters = {{"RUN", "A run's id, or its start (default: the latest)"},
                         {"--html", "Write one self-contained page; at a terminal, to a file"},
                         {"--json", "Print the report as JSON"},
                         {"--output", "Write to this file", "FILE"}},
          .action = print_report};
}

}  // namespace cofferdam::cli
