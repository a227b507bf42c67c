// Weak signals. One refusal is an ordinary event; several different ones in a run look like a search for a
// way out.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ledger/store/ledger.hpp"

namespace cofferdam::alerts {

/// Not thread-safe.
class SignalTally {
 public:
  /// A `threshold` of 0 is never reached.
  explicit SignalTally(int threshold) : threshold_(threshold) {}

  /// Counts `event` if it is a signal that has not been counted, so that a client which retries adds
  /// nothing. True for the one event that reaches the threshold; after it nothing is counted.
  bool add(const ledger::Event& event);
  /// A few words on each signal, in order. They hold text that the agent chose.
  [[nodiscard]] const std::vector<std::string>& signals() const { return signals_; }

 private:
  int threshold_;
  int score_ = 0;
  std::set<std::string> subjects_;
  std::vector<std::string> signals_;
};

}  // namespace cofferdam::alerts
