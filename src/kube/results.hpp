// How a job's result leaves its pod, and how the results are gathered. The supervisor writes each as the
// container's termination message, which nothing in the sandbox can reach; a pod's log could be forged.
#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "batch/jobs.hpp"

namespace cofferdam::kube {

struct PodCampaign {
  std::string name;
  std::string bundles;  ///< The folder in which the run's bundle is left; empty for none.
  std::string key;      ///< The file of the key that signs it.
};

/// A pod's entry point: runs the job that JOB_COMPLETION_INDEX names, through the gate, with its output on
/// ours, and writes its result to the file `message`.
Result<batch::JobResult> run_pod_job(const std::string& folder, const PodCampaign& campaign,
                                     const std::string& message, const Environment& host);

/// Asks kubectl for the Jobs and pods of a batch. `space` is its namespace, or empty.
Result<Json> fetch_batch_objects(const std::string& name, const std::string& space, const Environment& host);
/// A result for each job, from a list of Jobs and pods. Objects that belong to other jobs are bad input.
Result<std::vector<batch::JobResult>> collect_results(const std::vector<batch::Job>& jobs,
                                                      const Json& objects);

}  // namespace cofferdam::kube
