// Where an authority and its gateways write what they decide, and how they reach the user.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "ledger/events/entry.hpp"

namespace cofferdam::authority {

/// Thread-safe. A journal may call back into whoever records, so nobody holds a lock that an observer of
/// events could want.
class Journal {
 public:
  virtual ~Journal() = default;
  /// Returns once the event is safe. After an error the thing must not take effect.
  virtual Status record(events::Entry entry) = 0;
  /// For what need not wait.
  virtual void record_later(events::Entry entry) = 0;
  /// One line for the user.
  virtual void tell(std::string_view text) = 0;
};

}  // namespace cofferdam::authority
