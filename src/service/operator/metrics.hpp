// The service's counters, in Prometheus's text format. No label names a user or a sandbox.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace cofferdam::service {

/// Thread-safe.
class Metrics {
 public:
  /// `operation` is an operationId of the API, never text from a request.
  void count_request(std::string_view operation, int status);
  /// `outcome` is "passed", "refused" or "failed".
  void count_start(std::string_view outcome, double seconds);
  [[nodiscard]] std::string render(std::size_t running) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t> requests_;
  std::map<std::string, std::uint64_t> starts_ = {{"passed", 0}, {"refused", 0}, {"failed", 0}};
  std::map<double, std::uint64_t> starts_within_ = {{0.025, 0}, {0.05, 0}, {0.1, 0},
                                                    {0.25, 0},  {1, 0},    {5, 0}};
  double start_seconds_ = 0;
};

}  // namespace cofferdam::service
