// A job that was started and has no result may have changed its folder. Its run is noted before its command
// starts, so that the next attempt can take those changes back, and start from the original input.
#pragma once

#include <string>
#include "batch/jobs.hpp"

namespace cofferdam::batch {

/// Thread-safe, for different jobs.
class OpenAttempts {
 public:
  /// `folder` is the batch's, and `state` Cofferdam's.
  OpenAttempts(const std::string& folder, std::string state)
      : folder_(folder + "/.attempts"), state_(std::move(state)) {}

  [[nodiscard]] Status note(const Job& job, const std::string& run) const;
  /// The job's result is recorded, so what it changed stays.
  [[nodiscard]] Status forget(const Job& job) const;
  /// Refuses if somebody has since changed what the earlier attempt did.
  [[nodiscard]] Status take_back(const Job& job) const;

 private:
  [[nodiscard]] std::string path_of(const Job& job) const;

  std::string folder_;
  std::string state_;
};

}  // namespace cofferdam::batch
