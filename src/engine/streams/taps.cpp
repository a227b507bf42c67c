#include "engine/streams/taps.hpp"

#include <algorithm>

namespace cofferdam::engine {

Taps::Tap::Tap(Taps& taps) : taps_(taps) {
  const std::lock_guard lock(taps_.mutex_);
  taps_.taps_.push_back(this);
}

Taps::Tap::~Tap() {
  const std::lock_guard lock(taps_.mutex_);
  taps_.taps_.remove(this);
  taps_.drained_.notify_all();
}

void Taps::Tap::follow(const std::function<Status(Outlet, std::string_view)>& sink, int caller) {
  Bell::Listener news(taps_.bell_);
  for (bool goes_on = true; goes_on; goes_on = goes_on && news.wait(caller, POLLHUP)) {
    std::unique_lock lock(taps_.mutex_);
    const std::deque<Printed> pieces = std::exchange(waiting_, {});
    size_ = 0;
    goes_on = !has_ended_;
    taps_.drained_.notify_all();
    lock.unlock();
    for (const Printed& piece : pieces) {
      if (sink(piece.outlet, piece.bytes)) continue;
      goes_on = false;
      break;
    }
  }
  const std::lock_guard lock(taps_.mutex_);
  taps_.taps_.remove(this);
  taps_.drained_.notify_all();
}

void Taps::add(Outlet outlet, std::string_view bytes) {
  constexpr std::size_t most_waiting = 1 << 20;
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [this] {
    return is_hurried_ ||
           std::ranges::all_of(taps_, [](const Tap* tap) { return tap->size_ < most_waiting; });
  });
  for (Tap* tap : taps_) {
    tap->waiting_.push_back({outlet, {}, std::string(bytes)});
    tap->size_ += bytes.size() + sizeof(Printed);
  }
  bell_.ring();
}

void Taps::hurry(bool is_hurried) {
  const std::lock_guard lock(mutex_);
  is_hurried_ = is_hurried;
  drained_.notify_all();
}

void Taps::end() {
  const std::lock_guard lock(mutex_);
  for (Tap* tap : std::exchange(taps_, {})) tap->has_ended_ = true;

  bell_.ring();
}

}  // namespace cofferdam::engine
