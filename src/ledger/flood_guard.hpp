// The agent can make events as fast as it likes, so floods are counted and folded.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ledger/ledger.hpp"

namespace cofferdam::ledger {

/// Holds events until they are written. An event stands for `count` alike, and no count is lost. Each class
/// of event (kind, decision and secret) has a budget of its own, so that a flood of one cannot push another
/// out. Past its budget a class keeps only a count, in an event with `folded: true`. Not thread-safe.
class FloodGuard {
 public:
  /// An event costs 1, and 1 more for each whole KiB.
  static constexpr double burst = 5000;
  static constexpr double refill_per_second = 10;

  /// False if the event was past its budget, and only counted.
  bool add(Event event);
  /// What is waiting, in order. Folded counts come too if `with_counts`.
  std::vector<Event> take(bool with_counts);
  [[nodiscard]] bool empty() const { return waiting_.empty() && overflow_.empty(); }

 private:
  struct Budget {
    double left = burst;
    Time updated;
  };
  bool spend(const std::string& event_class, double cost, Time time);

  std::vector<Event> waiting_;
  std::map<std::string, std::size_t> alike_;  ///< Index into `waiting_`.
  std::map<std::string, Budget> budgets_;
  std::map<std::string, Event> overflow_;
};

}  // namespace cofferdam::ledger
