#include "engine/streams/crew.hpp"

#include <system_error>
#include <thread>

namespace cofferdam::engine {

Status Crew::go(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  try {
    std::thread([this, work = std::move(work)]() mutable {
      work();
      work = nullptr;
      const std::lock_guard ending(mutex_);
      if (--working_ == 0) idle_.notify_all();
    }).detach();
  } catch (const std::system_error& error) {
    return fail("cannot start a thread: {}", error.what());
  }
  ++working_;
  return {};
}

void Crew::wait() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [this] { return working_ == 0; });
}

}  // namespace cofferdam::engine
