#include "cli/shared/trial_output.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "gate/formats.hpp"

namespace cofferdam::cli {

std::vector<Parameter> TrialOutput::parameters(std::vector<Parameter> own) {
  own.push_back({"--json", "The same as --format json"});
  own.push_back({"--format", "text, json, junit or sarif", "FORMAT"});
  own.push_back({"--output", "Write the result to this file", "FILE"});
  return own;
}

Result<TrialOutput> TrialOutput::read(const Arguments& arguments) {
  TrialOutput output;
  output.format_ = arguments.get("--format").value_or(arguments.has("--json") ? "json" : "text");
  output.file_ = arguments.get("--output").value_or("");
  output.before_command_ = !arguments.command.empty();
  const std::vector<std::string> formats = {"text", "json", "junit", "sarif"};
  if (std::find(formats.begin(), formats.end(), output.format_) == formats.end()) {
    return bad_input("--format takes text, json, junit or sarif, not `{}`{}", printable(output.format_),
                     did_you_mean(output.format_, formats));
  }
  if (arguments.has("--json") && output.format_ != "json") return bad_input("give either --json or --format");
  return output;
}

std::string TrialOutput::render(const gate::Trial& trial) const {
  if (format_ == "json") return trial.to_json().dump();
  if (format_ == "junit") return gate::report_as_junit(trial.report);
  if (format_ == "sarif") return gate::report_as_sarif(trial.report).pretty();
  return std::string(trim(trial.report.table()));
}

Result<int> TrialOutput::show(const gate::Trial& trial) const {
  const gate::Report& report = trial.report;
  const bool printed = file_.empty() && !(before_command_ && format_ == "text");
  if (printed) print_line(render(trial));
  if (!file_.empty()) {
    // In place, since it may be a pipe or a pod's termination log.
    Fd file = TRY(open_file(file_, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    TRY(write_all(file.get(), render(trial) + "\n"));
  }
  if (!printed || format_ == "text") {
    for (const std::string& warning : report.warnings) notice("warning: " + warning);
    if (!printed || report.ok()) notice(report.summary());
  }
  if (report.ok()) return exit_yes;
  return report.verdict() == gate::Outcome::fail ? exit_no : exit_no_answer;
}

}  // namespace cofferdam::cli
