// Runs one job in a sandbox of its own, for `batch` and for a pod's entry point.
#pragma once

#include <string>

#include "batch/jobs.hpp"
#include "config/sections/config.hpp"
#include "fleet/holder.hpp"

namespace cofferdam::batch {

struct JobPlace {
  std::string directory;  ///< The workspace; empty for none.
  bool apply = false;     ///< Whether ordinary changes to it are applied, or left for review.
  std::string image;      ///< The job's own, with a path in it made absolute.
};

/// What the jobs of a batch have in common.
struct JobSetting {
  const config::Config& config;
  const Environment& host;
  std::string campaign;
  Time started = now();
  std::string hidden;  ///< A folder that no job may read; empty for none.
};

/// Called with the run's id when the gate has passed. An error keeps the command from starting.
using JobStart = std::function<Status(const std::string& run)>;

/// Every failure becomes part of the result.
JobResult run_job(const Job& job, const JobPlace& place, const JobSetting& setting,
                  const fleet::OutputSink& sink, const JobStart& starting = nullptr);

}  // namespace cofferdam::batch
