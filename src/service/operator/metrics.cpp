#include "service/operator/metrics.hpp"

#include <fmt/core.h>

namespace cofferdam::service {

void Metrics::count_request(std::string_view operation, int status) {
  const std::lock_guard lock(mutex_);
  ++requests_[fmt::format(R"(operation="{}",status="{}")", operation, status)];
}

void Metrics::count_start(std::string_view outcome, double seconds) {
  const std::lock_guard lock(mutex_);
  ++starts_[std::string(outcome)];
  start_seconds_ += seconds;
  for (auto& [bound, count] : starts_within_) count += seconds <= bound ? 1 : 0;
}

std::string Metrics::render(std::size_t running) const {
  const std::lock_guard lock(mutex_);
  std::string text;
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help) {
    text += fmt::format("# HELP cofferdam_{0} {2}\n# TYPE cofferdam_{0} {1}\n", name, type, help);
  };
  family("sandboxes_running", "gauge", "Sandboxes that have a live run.");
  text += fmt::format("cofferdam_sandboxes_running {}\n", running);

  family("requests_total", "counter", "Requests, by operation and status.");
  for (const auto& [labels, count] : requests_) {
    text += fmt::format("cofferdam_requests_total{{{}}} {}\n", labels, count);
  }

  family("starts_total", "counter", "Attempts to start a run, by what the gate said.");
  std::uint64_t starts = 0;
  for (const auto& [outcome, count] : starts_) {
    text += fmt::format("cofferdam_starts_total{{outcome=\"{}\"}} {}\n", outcome, count);
    starts += count;
  }

  family("start_seconds", "histogram", "Time from launch to the gate's verdict.");
  for (const auto& [bound, count] : starts_within_) {
    text += fmt::format("cofferdam_start_seconds_bucket{{le=\"{}\"}} {}\n", bound, count);
  }
  return text + fmt::format(
                    "cofferdam_start_seconds_bucket{{le=\"+Inf\"}} {0}\n"
                    "cofferdam_start_seconds_sum {1}\ncofferdam_start_seconds_count {0}\n",
                    starts, start_seconds_);
}

}  // namespace cofferdam::service
