#include "engine/streams/bell.hpp"

#include <sys/eventfd.h>
#include <algorithm>
#include <array>

namespace cofferdam::engine {

Bell::Listener::Listener(Bell& bell) : bell_(bell), rings_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  const std::lock_guard lock(bell_.mutex_);
  place_ = bell_.listeners_.insert(bell_.listeners_.end(), rings_.get());
}

Bell::Listener::~Listener() {
  const std::lock_guard lock(bell_.mutex_);
  bell_.listeners_.erase(place_);
}

bool Bell::Listener::wait(int caller, short hang_up, std::optional<Millis> timeout) {
  std::array<pollfd, 2> waiting{{{rings_.get(), POLLIN, 0}, {caller, hang_up, 0}}};
  // With no descriptor to be had, the waiter looks again now and then.
  const Millis longest = rings_ ? Millis(1 << 30) : Millis(100);
  const Millis span = std::clamp(timeout.value_or(longest), Millis(0), longest);
  const int ready = poll(waiting.data(), waiting.size(), static_cast<int>(span.count()));
  eventfd_t count = 0;
  eventfd_read(rings_.get(), &count);
  return waiting[1].revents == 0 && (ready != 0 || !timeout || span < *timeout);
}

void Bell::ring() {
  const std::lock_guard lock(mutex_);
  for (const int listener : listeners_) eventfd_write(listener, 1);
}

}  // namespace cofferdam::engine
