#include "secrets/scan/scan.hpp"

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "gate/credentials/answers.hpp"
#include "secrets/scan/samples.hpp"

namespace cofferdam::cli {
namespace {

Result<secrets::ScanResult> scan_given_paths(const Arguments& arguments, const Environment& host) {
  Progress progress("scanning");
  secrets::ScanWorker worker;
  secrets::ScanOptions options{.worker = &worker};
  options.progress = [&](std::size_t done, std::size_t total) { progress.update(done, total); };
  if (!arguments.has("--no-cache")) options.cache_folder = join_path(host.state, secrets::scan_cache_name);
  if (const auto size = arguments.get("--max-file-size")) options.max_file_size = TRY(parse_size(*size));

  secrets::ScanResult result;
  for (const std::string& path : arguments.all("PATH")) {
    secrets::ScanResult one = TRY(secrets::scan(path, options));
    TRY(secrets::mark_samples(one.findings, path, secrets::TreeKind::ordinary, options));
    result.add(std::move(one));
  }
  return result;
}

Result<int> run_scan(const Arguments& arguments, const Environment& host) {
  const std::string rule = arguments.get("--samples").value_or("count");
  if (rule != "count" && rule != "stop")
    return bad_input("--samples takes `count` or `stop`, not `{}`", printable(rule, 80));
  const secrets::ScanResult result = TRY(scan_given_paths(arguments, host));
  if (arguments.has("--forget")) {
    for (const std::string& path : arguments.all("PATH"))
      TRY(gate::ReachAnswers().save(host.state, TRY(real_path(path))));
  }
  const Time time = now();
  std::size_t long_lived = 0;
  std::size_t samples = 0;
  for (const secrets::Finding& finding : result.findings) {
    if (finding.is_long_lived(time)) ++(finding.is_sample() && rule == "count" ? samples : long_lived);
    if (arguments.has("--json")) {
      print_json(finding.to_json()
                     .set("long_lived", finding.is_long_lived(time))
                     .set("sample", finding.is_sample()));
    } else {
      print_line(finding.describe(time));
    }
  }
  notice(fmt::format("{}{} in {}; {}", counted(long_lived, "long-lived credential"),
                     samples > 0 ? " and " + counted(samples, "sample") : "", counted(result.files, "file"),
                     result.skipped.describe()));
  if (long_lived > 0) return exit_no;
  const bool nothing_read = result.files == 0 && result.skipped.unreadable + result.skipped.too_large > 0;
  return nothing_read ? exit_no_answer : exit_yes;
}

}  // namespace

Command scan_command() {
  return {
      .name = "scan",
      .summary = "List the credentials in files and folders, without their values",
      .example = "cofferdam scan . --json",
      .parameters = {{"PATH", "A file or folder to search", "", Arity::some},
                     {"--json", "Print a line {path, line, kind, fingerprint, sample} for each credential"},
                     {"--samples", "`stop` makes samples fail the scan too (default `count`)", "RULE"},
                     {"--no-cache", "Read every file, and remember nothing"},
                     {"--forget", "Also forget what you accepted or hid at the terminal for these projects"},
                     {"--max-file-size", "Skip larger files (default 64M)", "SIZE"}},
      .action = run_scan};
}

}  // namespace cofferdam::cli
