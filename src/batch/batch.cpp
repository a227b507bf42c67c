#include "batch/batch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "batch/attempts.hpp"
#include "batch/job_runner.hpp"
#include "batch/journal.hpp"
#include "batch/tripwire.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "fleet/sharing.hpp"
#include "image/store/image.hpp"
#include "run/session.hpp"

namespace cofferdam::batch {
namespace {

/// One stream of one job. The file is made when there is something to put in it.
class OutputFile {
 public:
  explicit OutputFile(std::string path) : path_(std::move(path)) { unlink(path_.c_str()); }

  Status write(std::string_view bytes) { return note(append(bytes)); }
  /// An error if any of the output was lost. A network file system may tell only now.
  Status close() {
    if (file_ && ::close(file_.release()) != 0) return note(fail_errno("cannot write"));
    return kept_;
  }
  [[nodiscard]] std::string path_if_written() const { return file_ ? path_ : std::string(); }

 private:
  Status append(std::string_view bytes) {
    if (!file_) file_ = TRY(open_file(path_, O_WRONLY | O_CREAT | O_EXCL));
    if (size_ > max_job_output) return {};
    TRY(write_all(file_.get(), bytes.substr(0, max_job_output - size_)));
    size_ += bytes.size();
    if (size_ <= max_job_output) return {};
    return write_all(file_.get(), fmt::format("\n[cofferdam: cut after {}]\n", format_size(max_job_output)));
  }

  Status note(const Status& written) {
    if (!written && kept_) kept_ = Failure(written.error().within("output was lost: " + printable(path_)));
    return kept_;
  }

  std::string path_;
  Fd file_;
  Status kept_;
  std::uint64_t size_ = 0;
};

/// `writers` maps each folder that a job's changes reach to that job.
Status refuse_nested_workspaces(const std::map<std::string, const Job*>& writers, const std::string& common) {
  for (const auto& [folder, job] : writers) {
    bool seen_by_others = !common.empty() && (is_within(folder, common) || is_within(common, folder));
    for (std::string above = parent_path(folder); above.size() > 1; above = parent_path(above)) {
      seen_by_others = seen_by_others || writers.contains(above);
    }
    if (seen_by_others) {
      return bad_input(
          "job `{}` writes to {}, which is shared with another job's workspace; give each job a "
          "`directory` of its own, or mark it shared with --shared",
          printable(job->name()), printable(folder));
    }
  }
  return {};
}

Result<std::vector<JobPlace>> place_jobs(const std::vector<Job>& jobs, const BatchOptions& options,
                                         const Environment& host) {
  const std::string base = options.jobs_path == "-" ? host.directory : parent_path(options.jobs_path);
  std::vector<JobPlace> places;
  std::map<std::string, const Job*> writers;
  std::string common;
  for (const Job& job : jobs) {
    JobPlace& place = places.emplace_back(JobPlace{options.workspace});
    if (!job.image.empty()) place.image = TRY(image::settle_reference(job.image, host, base));
    if (job.directory.empty()) {
      common = options.workspace;
    } else {
      const auto real = real_path(host.resolve(job.directory, base));
      if (!real || !is_folder(*real)) {
        return bad_input("the `directory` of job `{}` is no folder: {}", printable(job.name()),
                         printable(host.resolve(job.directory, base)));
      }
      place = {*real, true};
    }
    const bool writes = place.apply || (options.config.sandbox->live && !place.directory.empty());
    if (!writes || fleet::is_marked_shared(place.directory, options.shared)) continue;
    if (const auto [first, fresh] = writers.emplace(place.directory, &job); !fresh) {
      return bad_input(
          "the writable folder {} would be shared between jobs `{}` and `{}`; give each job a "
          "`directory` of its own, or mark it shared with --shared",
          printable(place.directory), printable(first->second->name()), printable(job.name()));
    }
  }
  if (jobs.size() > 1) {
    if (options.parallel > 1 && !options.config.network->publish.empty()) {
      return bad_input(
          "jobs that run at once cannot share the ports in `publish`; remove it, or give --parallel 1");
    }
    TRY(refuse_nested_workspaces(writers, options.config.sandbox->live ? "" : common));
    TRY(fleet::refuse_shared_folders(options.config, options.shared, common, host));
  }
  return places;
}

class BatchRun {
 public:
  BatchRun(const std::vector<Job>& jobs, std::vector<JobPlace> places, const BatchOptions& options,
           const Environment& host, const BatchWatcher& watcher, BatchJournal& journal, std::string folder)
      : jobs_(jobs),
        places_(std::move(places)),
        options_(options),
        // What one job printed is not for the next to read.
        setting_{
            .config = options.config, .host = host, .campaign = options.campaign, .hidden = options.output},
        watcher_(watcher),
        journal_(journal),
        folder_(std::move(folder)),
        attempts_(folder_, host.state),
        tripwire_(options.stop_on, host) {}

  Result<BatchSummary> run() {
    std::vector<std::thread> workers(std::min<std::size_t>(options_.parallel, jobs_.size()));
    for (std::thread& worker : workers) worker = std::thread([this] { work(); });
    for (std::thread& worker : workers) worker.join();
    if (fault_) return Failure(*fault_);
    summary_.stopped = tripwire_.cause();
    return summary_;
  }

 private:
  struct Attempt {
    JobResult result;
    bool output_kept = true;  ///< If not, the result is not recorded, so that the job runs again.
    bool is_whole = true;     ///< Likewise if the batch was stopped.
  };

  void work() {
    std::unique_lock lock(mutex_);
    while (!fault_ && next_ < jobs_.size()) {
      const std::size_t index = next_++;
      std::optional<JobResult> result = journal_.find(jobs_[index]);
      // Its run would be missing from this campaign's audit.
      if (result && result->campaign != options_.campaign) result.reset();
      if (result) {
        ++summary_.resumed;
      } else {
        lock.unlock();
        const Attempt attempt = run_one(index);
        result = attempt.result;
        lock.lock();
        if (!attempt.output_kept) {
          ++summary_.lost_output;
        } else if (attempt.is_whole) {
          Status added = journal_.add(jobs_[index], *result);
          if (added && result->started) added = attempts_.forget(jobs_[index]);
          if (!added) fault_ = added.error();
        }
      }
      report(index, std::move(*result));
    }
  }

  Attempt run_one(std::size_t index) {
    const Job& job = jobs_[index];
    const std::string stopped = tripwire_.cause();
    if (const Status ready =
            stopped.empty() ? attempts_.take_back(job) : refuse("the batch was stopped: {}", stopped);
        !ready) {
      return {.result = {.id = job.id,
                         .exit_code = run::exit_not_started,
                         .error = ready.error().message,
                         .campaign = options_.campaign,
                         .metadata = job.metadata},
              .is_whole = false};
    }
    const std::string stem = join_path(folder_, job.safe_name());
    OutputFile output(stem + ".stdout");
    OutputFile errors(stem + ".stderr");
    JobResult result = run_job(
        job, places_[index], setting_,
        [&](std::string_view stream, std::string_view bytes) {
          return (stream == "stdout" ? output : errors).write(bytes);
        },
        [&](const std::string& run) -> Status {
          if (places_[index].apply) TRY(attempts_.note(job, run));
          return tripwire_.enter(job, run);
        });
    const bool is_whole = tripwire_.leave(job, result);
    result.output = output.path_if_written();
    result.errors = errors.path_if_written();
    for (const Status& kept : {output.close(), errors.close()}) {
      if (kept) continue;
      result.error = kept.error().message;
      return {std::move(result), false};
    }
    return {std::move(result), true, is_whole};
  }

  void report(std::size_t index, JobResult result) {
    summary_.tally.add(result);
    if (!result.output.empty() || !result.errors.empty()) summary_.output = folder_;
    unreported_.emplace(index, std::move(result));
    while (!unreported_.empty() && unreported_.begin()->first == reported_) {
      watcher_.result(unreported_.begin()->second);
      unreported_.erase(reported_++);
    }
    watcher_.progress(reported_ + unreported_.size(), jobs_.size());
  }

  const std::vector<Job>& jobs_;
  const std::vector<JobPlace> places_;
  const BatchOptions& options_;
  const JobSetting setting_;
  const BatchWatcher& watcher_;
  BatchJournal& journal_;
  const std::string folder_;
  const OpenAttempts attempts_;
  Tripwire tripwire_;

  std::mutex mutex_;
  std::size_t next_ = 0;
  std::size_t reported_ = 0;
  std::map<std::size_t, JobResult> unreported_;
  BatchSummary summary_;
  std::optional<Error> fault_;
};

/// The same command line in the same place finds the same folder again.
Result<std::string> folder_for_batch(const BatchOptions& options, const Environment& host) {
  if (!options.output.empty()) return options.output;
  Json identity = Json::array({options.jobs_path, options.workspace, options.config.document});
  if (!options.campaign.empty()) identity.push(options.campaign);
  return join_path(TRY(host.state_folder("batches")), sha256_hex(identity.canonical()).substr(0, 16));
}

}  // namespace

Result<BatchSummary> run_batch(const std::vector<Job>& jobs, const BatchOptions& options,
                               const Environment& host, const BatchWatcher& watcher) {
  std::vector<JobPlace> places = TRY(place_jobs(jobs, options, host));
  const std::string folder = TRY(folder_for_batch(options, host));
  BatchJournal journal = TRY(BatchJournal::open(folder));
  if (options.restart) TRY(journal.clear());

  BatchSummary summary =
      TRY(BatchRun(jobs, std::move(places), options, host, watcher, journal, folder).run());
  if (options.output.empty() && summary.stopped.empty() &&
      summary.tally.not_started + summary.lost_output == 0)
    TRY(journal.clear());
  return summary;
}

}  // namespace cofferdam::batch
