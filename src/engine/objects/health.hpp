// A container's health check, by Docker's rules.
#pragma once

#include <functional>
#include "base/os/interrupt.hpp"
#include "engine/objects/particulars.hpp"
#include "fleet/holder.hpp"

namespace cofferdam::engine {

/// `is_starting` is for a trial within the start period. Pure.
void add_trial(Health& health, HealthTrial trial, const HealthCheck& check, bool is_starting);

/// Runs the check until `end`, and reports after each trial. None is made while `is_paused`.
void watch_health(fleet::Holder& holder, const HealthCheck& check, const Variables& variables, Interrupt& end,
                  const std::function<bool()>& is_paused, const std::function<void(const Health&)>& report);

}  // namespace cofferdam::engine
