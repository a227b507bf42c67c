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

/// Every failure becomes part of the result.
JobResult run_job(const Job& job, const JobPlace& place, const config::Config& config,
                  const Environment& host, const fleet::OutputSink& sink);

}  // namespace cofferdam::batch
