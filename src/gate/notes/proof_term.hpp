// What a slow proof is about, and for how long it counts.
#pragma once

#include <string>
#include "base/clock.hpp"

namespace cofferdam::gate {

struct ProofTerm {
  std::string fingerprint;
  Millis lifetime{};
  Time not_before;  ///< When the batch or the engine started, if there is one.

  /// A proof dated well ahead means that the clock was wrong, and would otherwise never grow old.
  [[nodiscard]] bool covers(Time proven, Time time) const {
    return proven >= not_before && proven + lifetime > time && proven < time + std::chrono::hours(1);
  }
};

}  // namespace cofferdam::gate
