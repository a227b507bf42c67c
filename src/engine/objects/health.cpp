#include "engine/objects/health.hpp"

#include <algorithm>

namespace cofferdam::engine {

void add_trial(Health& health, HealthTrial trial, const HealthCheck& check, bool is_starting) {
  constexpr std::size_t trials_kept = 5;
  if (trial.exit_code == 0) {
    health.status = "healthy";
    health.failures = 0;
  } else if ((!is_starting || health.status != "starting") && ++health.failures >= check.retries) {
    health.status = "unhealthy";
  }
  health.trials.push_back(std::move(trial));
  if (health.trials.size() > trials_kept) health.trials.erase(health.trials.begin());
}

void watch_health(fleet::Holder& holder, const HealthCheck& check, const Variables& variables, Interrupt& end,
                  const std::function<bool()>& is_paused, const std::function<void(const Health&)>& report) {
  constexpr std::size_t most_output = 4096;
  const Deadline start_period(check.start_period);
  Health health{.status = "starting"};
  while (end.sleep(!start_period.passed() && health.status == "starting"
                       ? std::min(check.start_interval, check.interval)
                       : check.interval)) {
    if (is_paused()) continue;
    const bool is_starting = !start_period.passed();
    HealthTrial trial{.start = now()};
    const auto done = holder.execute({.words = check.words, .variables = variables, .timeout = check.timeout},
                                     [&](std::string_view /*stream*/, std::string_view bytes) {
                                       trial.output += bytes.substr(0, most_output - trial.output.size());
                                       return Status();
                                     });
    if (end.triggered()) return;
    trial.end = now();
    trial.exit_code = done && done->stopped.empty() ? done->exit_code : -1;
    if (trial.exit_code < 0) trial.output = done ? done->stopped : done.error().message;
    add_trial(health, std::move(trial), check, is_starting);
    report(health);
  }
}

}  // namespace cofferdam::engine
