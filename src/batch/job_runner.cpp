#include "batch/job_runner.hpp"

#include "config/sections/sandbox_section.hpp"
#include "fleet/sharing.hpp"
#include "run/session.hpp"

namespace cofferdam::batch {
namespace {

Status attempt_job(const Job& job, const JobPlace& place, const config::Config& config,
                   const Environment& host, const fleet::OutputSink& sink, JobResult& result) {
  fleet::Launch launch = TRY(fleet::launch_of(config, "batch", job.safe_name(), host));
  launch.command = job.execution.words;
  launch.directory = place.directory;
  launch.review = !place.apply && !place.directory.empty() && !config.sandbox->live;
  launch.snapshot = job.snapshot;
  launch.task = job.task;
  if (!place.image.empty()) launch.set_image(place.image);
  const std::shared_ptr<fleet::Holder> holder = TRY(fleet::Holder::start(launch, host));
  result.run = holder->run();
  if (!holder->refusal().empty()) return refuse("{}", holder->refusal());
  // From here on the command may have done something, so it must not be taken for one that can be retried.
  result.started = true;
  const auto completion = holder->execute(job.execution, sink);
  if (completion) result.exit_code = completion->exit_code;
  const fleet::Closing closing = holder->close(*result.exit_code);
  if (!completion) return Failure(completion.error());
  result.limit = completion->limit;
  result.error = completion->stopped.empty() ? closing.error : completion->stopped;
  return {};
}

}  // namespace

JobResult run_job(const Job& job, const JobPlace& place, const config::Config& config,
                  const Environment& host, const fleet::OutputSink& sink) {
  const auto start = std::chrono::steady_clock::now();
  JobResult result{.id = job.id, .exit_code = run::exit_not_started};
  const Status attempt = attempt_job(job, place, config, host, sink, result);
  if (!attempt) result.error = attempt.error().message;
  const Millis taken = std::chrono::ceil<Millis>(std::chrono::steady_clock::now() - start);
  result.seconds = static_cast<double>(taken.count()) / 1000;
  return result;
}

}  // namespace cofferdam::batch
