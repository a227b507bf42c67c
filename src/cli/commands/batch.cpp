// `cofferdam batch`.
#include "batch/batch.hpp"

#include <algorithm>
#include <thread>

#include "base/console/console.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/backend_option.hpp"
#include "cli/shared/numbers.hpp"
#include "config/trust/trust.hpp"
#include "ledger/events/tags.hpp"

namespace cofferdam::cli {
namespace {

Result<batch::BatchOptions> read_batch_options(const Arguments& arguments, const Environment& host) {
  const std::string path = *arguments.get("JOBS");
  batch::BatchOptions options{
      .jobs_path = path == "-" ? path : host.resolve(path, host.directory),
      .config = TRY(with_backend(arguments, config::choose_config(arguments.get("--config"), host))),
      .restart = arguments.has("--restart")};
  options.parallel =
      TRY(count_option(arguments, "--parallel", std::max(1U, std::thread::hardware_concurrency()), 1024));
  options.campaign = arguments.get("--campaign").value_or("");
  if (arguments.has("--campaign")) TRY(events::check_campaign_name(options.campaign));
  if (const auto word = arguments.get("--stop-on")) {
    options.stop_on = decode<events::Verdict>(*word).value_or(events::Verdict::clean);
    if (options.stop_on < events::Verdict::refused || options.stop_on == events::Verdict::broken)
      return bad_input("--stop-on takes refused, attempted, credential, canary or breach, not `{}`",
                       printable(*word, 40));
  }
  // A folder that holds the home is never a workspace.
  if (!arguments.has("--empty") && !is_within(host.home, host.directory)) options.workspace = host.directory;
  if (const auto output = arguments.get("--output")) options.output = host.resolve(*output, host.directory);
  for (const std::string& folder : arguments.all("--shared")) {
    options.shared.push_back(host.resolve(folder, host.directory));
  }
  return options;
}

Result<int> run_jobs_file(const Arguments& arguments, const Environment& host) {
  const std::vector<batch::Job> jobs = TRY(batch::load_jobs(*arguments.get("JOBS")));
  const batch::BatchOptions options = TRY(read_batch_options(arguments, host));
  const bool json = arguments.has("--json");
  std::vector<std::string> failures;
  std::size_t reported = 0;
  std::optional<Progress> progress(std::in_place, "running jobs");
  const batch::BatchWatcher watcher{
      .result =
          [&](const batch::JobResult& result) {
            if (json) print_json(encode(result));
            // A job with no `directory` leaves all its changes for review, which is no news.
            const bool withholds = !result.held.empty() && !jobs[reported].directory.empty();
            ++reported;
            const bool was_skipped = result.run.empty() && result.error.starts_with("the batch was stopped");
            if (!json && !was_skipped && (!result.ok() || result.is_finding() || withholds))
              failures.push_back(result.describe());
          },
      .progress = [&](std::size_t done, std::size_t total) { progress->update(done, total); }};
  const batch::BatchSummary summary = TRY(batch::run_batch(jobs, options, host, watcher));
  progress.reset();

  for (const std::string& line : failures) print_line(line);
  std::string line = summary.tally.describe();
  if (summary.resumed > 0) line += fmt::format("; {} resumed from an earlier attempt", summary.resumed);
  if (!summary.output.empty()) line += "; their output is in " + printable(summary.output);
  if (summary.lost_output > 0)
    line += fmt::format("; make room, and the same command runs again the {} whose output was lost",
                        summary.lost_output);
  if (!summary.stopped.empty())
    line += fmt::format("; stopped because {}, and the same command goes on", summary.stopped);
  if (!options.campaign.empty())
    line += "; see `" + printable(shell_quote({"cofferdam", "audit", "--campaign", options.campaign})) + "`";
  (json ? notice : print_line)(line);
  return summary.tally.succeeded == jobs.size() && summary.stopped.empty() ? exit_yes : exit_no;
}

}  // namespace

Command batch_command() {
  return {.name = "batch",
          .summary = "Run a JSON Lines file of jobs, each in a sandbox of its own",
          .example = "cofferdam batch jobs.jsonl --parallel 8 --output results",
          .parameters =
              {{"JOBS", R"(A line {"id": ..., "command": [...]} for each job)", "", Arity::required},
               {"--config", "The config of every job", "FILE"},
               {"--campaign", "Tag the runs, for `audit` and `bundle`", "NAME"},
               {"--stop-on", "Stop every job when one earns this verdict or a graver one, such as canary",
                "VERDICT"},
               backend_parameter(),
               {"--parallel", "How many jobs run at once; by default one for each processor", "N"},
               {"--output", "Keep output and results here, and skip the jobs that have a result", "FOLDER"},
               {"--restart", "Forget earlier results and run every job"},
               {"--empty", "Do not show jobs the working directory"},
               {"--shared", "Let the jobs share this writable folder", "FOLDER", Arity::any},
               {"--json", "Print a line {id, exit_code, ...} for each job"}},
          .action = run_jobs_file};
}

}  // namespace cofferdam::cli
