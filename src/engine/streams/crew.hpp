// Threads that nobody joins one by one.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include "base/error.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Crew {
 public:
  ~Crew() { wait(); }

  Status go(std::function<void()> work);
  /// Until every piece of work has returned and been destroyed.
  void wait();

 private:
  std::mutex mutex_;
  std::condition_variable idle_;
  std::size_t working_ = 0;
};

}  // namespace cofferdam::engine
