#include "batch/job_runner.hpp"

#include "config/sections/sandbox_section.hpp"
#include "fleet/sharing.hpp"
#include "run/session.hpp"

namespace cofferdam::batch {
namespace {

Result<fleet::Launch> launch_for_job(const Job& job, const JobPlace& place, const JobSetting& setting) {
  fleet::Launch launch = TRY(fleet::launch_of(setting.config, "batch", job.safe_name(), setting.host));
  launch.command = job.execution.words;
  launch.directory = place.directory;
  launch.review = !place.apply && !place.directory.empty() && !setting.config.sandbox->live;
  launch.snapshot = job.snapshot;
  launch.task = job.task;
  if (!place.image.empty()) launch.set_image(place.image);
  launch.tags = {setting.campaign, job.name(), job.metadata};
  launch.briefing.variables = job.execution.variables;
  launch.briefing.input = job.execution.input;
  launch.briefing.front_started = setting.started;
  if (!setting.hidden.empty()) {
    Json files = launch.document["files"];
    Json hidden = files["hide"];
    launch.document.set("files", files.set("hide", hidden.push(setting.hidden)));
  }
  return launch;
}

fleet::Closing close_job(fleet::Holder& holder, JobResult& result) {
  fleet::Closing closing = holder.close(*result.exit_code);
  result.verdict = closing.verdict;
  result.reason = closing.reason;
  if (closing.held) {
    result.held = closing.held->paths;
    result.held_changes = closing.held->changes;
  }
  return closing;
}

Status attempt_job(const Job& job, const JobPlace& place, const JobSetting& setting,
                   const fleet::OutputSink& sink, const JobStart& starting, JobResult& result) {
  const std::shared_ptr<fleet::Holder> holder =
      TRY(fleet::Holder::start(TRY(launch_for_job(job, place, setting)), setting.host));
  result.run = holder->run();
  result.fingerprint = holder->gate()["fingerprint"].text();
  Status allowed = holder->refusal().empty() ? Status() : refuse("{}", holder->refusal());
  if (allowed && starting) allowed = starting(result.run);
  if (!allowed) {
    close_job(*holder, result);
    return allowed;
  }

  // From here on the command may have done something, so it must not be taken for one that can be retried.
  result.started = true;
  const auto completion = holder->execute(job.execution, sink);
  if (completion) result.exit_code = completion->exit_code;
  const fleet::Closing closing = close_job(*holder, result);
  if (!completion) return Failure(completion.error());
  result.limit = completion->limit;
  result.error = completion->stopped.empty() ? closing.error : completion->stopped;
  return {};
}

}  // namespace

JobResult run_job(const Job& job, const JobPlace& place, const JobSetting& setting,
                  const fleet::OutputSink& sink, const JobStart& starting) {
  const auto start = std::chrono::steady_clock::now();
  JobResult result{.id = job.id,
                   .exit_code = run::exit_not_started,
                   .campaign = setting.campaign,
                   .metadata = job.metadata};
  const Status attempt = attempt_job(job, place, setting, sink, starting, result);
  if (!attempt) result.error = attempt.error().message;
  const Millis taken = std::chrono::ceil<Millis>(std::chrono::steady_clock::now() - start);
  result.seconds = static_cast<double>(taken.count()) / 1000;
  return result;
}

}  // namespace cofferdam::batch
