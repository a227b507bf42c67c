// Canaries and alerts, for the other parts.
#pragma once

#include <string>

#include "alerts/dispatcher.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

class AlarmPart : public Part {
 public:
  /// Whether a finding with this fingerprint is one of the run's fake keys. Valid once this part has planned.
  [[nodiscard]] virtual bool is_canary(const std::string& fingerprint) const = 0;
  [[nodiscard]] virtual alerts::Dispatcher& dispatcher() = 0;
};

}  // namespace cofferdam::run
