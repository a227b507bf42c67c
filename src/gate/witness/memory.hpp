// The values that a witness has seen.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "base/clock.hpp"

namespace cofferdam::gate {

/// Thread-safe. Anybody can send values, so the oldest are dropped past `capacity`; `span` shrinks with them,
/// and a flood therefore makes a probe `unknown`, never a pass.
class WitnessMemory {
 public:
  explicit WitnessMemory(std::size_t capacity) : capacity_(capacity) {}

  /// False if the value was known.
  bool remember(const std::string& value, std::string how);
  /// Something arrived just now that could not be read.
  void note_gap();
  /// Empty if the value was not seen.
  [[nodiscard]] std::string recall(const std::string& value) const;
  /// For how long back nothing is missing. Read it after `recall`.
  [[nodiscard]] Millis span() const;

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> seen_;
  std::deque<std::pair<std::string, Clock::time_point>> order_;
  Clock::time_point complete_since_ = Clock::now();
};

}  // namespace cofferdam::gate
