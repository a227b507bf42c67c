// The agent can make events as fast as it likes, so floods are counted and folded.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ledger/store/ledger.hpp"

namespace cofferdam::ledger {

/// Holds events until they are written. An event stands for `count` alike, and no count is lost. Each kind
/// and sort of event (see events::Gist) has budgets of its own, so a flood of one cannot push another out,
/// and keeps a reserve for the first event about each subject. Not thread-safe.
class FloodGuard {
 public:
  /// An event costs 1, and 1 more for each whole KiB. Those of a KiB or more have budgets of their own.
  static constexpr double burst = 5000;
  static constexpr double refill_per_second = 10;
  /// Of one sort. A subject that does not fit counts as new each time.
  static constexpr std::size_t most_subjects_known = 20'000;
  /// Of one sort, in one `take`. The rest are counted together, with no subject.
  static constexpr std::size_t most_subjects_counted = 32;

  enum class Kept : std::uint8_t { whole, abridged, counted };
  Kept add(Event event);
  /// What is waiting, in order. Folded counts come too if `with_counts`.
  std::vector<Event> take(bool with_counts);
  [[nodiscard]] bool empty() const { return waiting_.empty() && counts_.empty(); }

 private:
  class Budget {
   public:
    bool spend(double cost, Time time);

   private:
    double left_ = burst;
    Time updated_;
  };
  struct Allowance {
    Budget usual;
    Budget reserve;
    bool spend(std::size_t size, Time time, bool is_first);
  };
  struct Account {
    Allowance small;
    Allowance large;
    std::set<events::Gist::Subject> known;
  };
  using SortOfKind = std::pair<std::string, events::Gist::Sort>;

  Kept find_room(Event& event, std::size_t size);
  void count(const Event& event, events::Gist gist);

  std::vector<Event> waiting_;
  std::map<std::string, std::size_t> alike_;  ///< Index into `waiting_`.
  std::map<SortOfKind, Account> accounts_;
  std::map<SortOfKind, std::map<events::Gist::Subject, Event>> counts_;
};

}  // namespace cofferdam::ledger
