// The results of a batch so far, from which an interrupted one resumes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/os/fd.hpp"
#include "batch/jobs.hpp"

namespace cofferdam::batch {

/// JSON Lines: `{version, job, result}`, where `job` is a digest of the job as it was written. Not
/// thread-safe.
class BatchJournal {
 public:
  /// Refuses while another batch has it open. A last line that a crash tore is dropped.
  static Result<BatchJournal> open(const std::string& folder);

  /// The result of this very job, if it was started. An edited job has none.
  [[nodiscard]] std::optional<JobResult> find(const Job& job) const;
  Status add(const Job& job, const JobResult& result);
  Status clear();

 private:
  Fd lock_;
  Fd file_;
  std::map<std::string, JobResult> results_;
};

}  // namespace cofferdam::batch
