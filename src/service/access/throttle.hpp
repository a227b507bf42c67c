// How often, and how much at once, each caller may ask.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace cofferdam::service {

/// A token bucket for each key. Thread-safe.
class RateLimit {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  RateLimit(unsigned each_second, unsigned burst);
  bool admit(const std::string& key, Moment at = std::chrono::steady_clock::now());

 private:
  const std::chrono::nanoseconds interval_;
  const std::chrono::nanoseconds window_;
  std::mutex mutex_;
  std::map<std::string, Moment> full_at_;  ///< When each bucket will be full again.
  std::size_t sweep_at_ = 1024;
};

/// Counts what each key has under way. Thread-safe, and it must outlive its tickets.
class ConcurrencyLimit {
 public:
  explicit ConcurrencyLimit(unsigned most) : most_(most) {}
  /// Counts until it is destroyed. Null at the limit.
  std::shared_ptr<void> take(const std::string& key);

 private:
  const unsigned most_;
  std::mutex mutex_;
  std::map<std::string, unsigned> under_way_;
};

}  // namespace cofferdam::service
