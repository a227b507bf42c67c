#include "base/os/interrupt.hpp"

#include <utility>

namespace cofferdam {

Interrupt::Watch::Watch(Interrupt& interrupt, std::function<void()> action) : interrupt_(interrupt) {
  const std::lock_guard lock(interrupt_.mutex_);
  if (interrupt_.triggered_) action();
  action_ = interrupt_.actions_.insert(interrupt_.actions_.end(), std::move(action));
}

Interrupt::Watch::~Watch() {
  const std::lock_guard lock(interrupt_.mutex_);
  interrupt_.actions_.erase(action_);
}

void Interrupt::trigger() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(triggered_, true)) return;
  for (const auto& action : actions_) action();
  woken_.notify_all();
}

bool Interrupt::triggered() const {
  const std::lock_guard lock(mutex_);
  return triggered_;
}

bool Interrupt::sleep(Millis duration) {
  std::unique_lock lock(mutex_);
  return !woken_.wait_for(lock, duration, [this] { return triggered_; });
}

}  // namespace cofferdam
