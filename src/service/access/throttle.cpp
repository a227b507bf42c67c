#include "service/access/throttle.hpp"

#include <algorithm>

namespace cofferdam::service {

RateLimit::RateLimit(unsigned each_second, unsigned burst)
    : interval_(std::chrono::nanoseconds(std::chrono::seconds(1)) / each_second),
      window_(interval_ * burst) {}

bool RateLimit::admit(const std::string& key, Moment at) {
  const std::lock_guard lock(mutex_);
  if (full_at_.size() >= sweep_at_) {
    std::erase_if(full_at_, [&](const auto& entry) { return entry.second <= at; });
    sweep_at_ = 2 * full_at_.size() + 1024;
  }
  Moment& full_at = full_at_[key];
  const Moment afterwards = std::max(full_at, at) + interval_;
  if (afterwards - at > window_) return false;
  full_at = afterwards;
  return true;
}

std::shared_ptr<void> ConcurrencyLimit::take(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (under_way_[key] >= most_) return nullptr;
  ++under_way_[key];
  return {this, [key](ConcurrencyLimit* limit) {
            const std::lock_guard releasing(limit->mutex_);
            if (--limit->under_way_[key] == 0) limit->under_way_.erase(key);
          }};
}

}  // namespace cofferdam::service
