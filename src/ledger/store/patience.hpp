// Waiting for one of the ledger's locks, which other runs hold only briefly.
#pragma once

#include <string>
#include <utility>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace cofferdam::ledger {

/// Tells the user once a wait has lasted a second, and gives up after a minute. Not thread-safe.
class Patience {
 public:
  /// `ledger` is the database's path.
  explicit Patience(std::string ledger) : ledger_(std::move(ledger)) {}

  /// Sleeps a moment; `attempt` is 0 at the start of each wait. False when it is time to give up.
  bool wait(int attempt);
  /// `flock` with this patience.
  Status lock(int fd, int operation);
  /// Its code is EBUSY.
  [[nodiscard]] Failure given_up() const;

 private:
  std::string ledger_;
  Deadline silence_{Millis(0)};
  Deadline end_{Millis(0)};
  bool told_ = false;
};

}  // namespace cofferdam::ledger
