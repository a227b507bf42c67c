#include "gate/witness/memory.hpp"

#include <algorithm>

namespace cofferdam::gate {

bool WitnessMemory::remember(const std::string& value, std::string how) {
  std::lock_guard lock(mutex_);
  if (!seen_.emplace(value, std::move(how)).second) return false;
  order_.emplace_back(value, Clock::now());
  if (order_.size() > capacity_) {
    complete_since_ = std::max(complete_since_, order_.front().second);
    seen_.erase(order_.front().first);
    order_.pop_front();
  }
  return true;
}

void WitnessMemory::note_gap() {
  std::lock_guard lock(mutex_);
  complete_since_ = Clock::now();
}

std::string WitnessMemory::recall(const std::string& value) const {
  std::lock_guard lock(mutex_);
  auto found = seen_.find(value);
  return found == seen_.end() ? std::string() : found->second;
}

Millis WitnessMemory::span() const {
  std::lock_guard lock(mutex_);
  return std::chrono::floor<Millis>(Clock::now() - complete_since_);
}

}  // namespace cofferdam::gate
