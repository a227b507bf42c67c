// Many jobs on one machine, a sandbox each. docs/reference/batch.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "batch/jobs.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::batch {

/// Of each stream of a job, no more than this is kept.
inline constexpr std::uint64_t max_job_output = std::uint64_t{64} << 20;

struct BatchOptions {
  std::string jobs_path;  ///< Absolute, or "-". A job's `directory` starts at its folder.
  config::Config config;
  std::string workspace;  ///< What a job with no `directory` sees, staged; empty for nothing.
  std::vector<std::string> shared;
  /// Where output and results are kept. If empty, they go to the state folder, and the results are
  /// forgotten once every job has one.
  std::string output;
  unsigned parallel = 1;
  bool restart = false;  ///< Forget earlier results.
  std::string campaign;
  std::optional<events::Verdict> stop_on;  ///< A run with this verdict, or a graver one, stops the batch.
};

/// Both are called on one thread at a time.
struct BatchWatcher {
  std::function<void(const JobResult&)> result;  ///< For each job, in the order of the file.
  std::function<void(std::size_t done, std::size_t total)> progress;
};

struct BatchSummary {
  Tally tally;
  std::size_t resumed = 0;      ///< Results that an earlier attempt had recorded.
  std::size_t lost_output = 0;  ///< Jobs whose output could not be written, and which will run again.
  std::string output;           ///< The folder of the jobs' output; empty if none printed anything.
  std::string stopped;          ///< Why the batch was stopped; empty if it was not.
};

/// Runs nothing if the jobs would share a writable folder.
Result<BatchSummary> run_batch(const std::vector<Job>& jobs, const BatchOptions& options,
                               const Environment& host, const BatchWatcher& watcher);

}  // namespace cofferdam::batch
