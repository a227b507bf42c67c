// A switch that one thread throws to end the waits of others.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "base/clock.hpp"

namespace cofferdam {

/// Thread-safe. Once triggered, it stays so.
class Interrupt {
 public:
  /// While this lives, a trigger calls `action`, which must not block. An earlier trigger calls it at once.
  class Watch {
   public:
    Watch(Interrupt& interrupt, std::function<void()> action);
    Watch(const Watch&) = delete;
    ~Watch();

   private:
    Interrupt& interrupt_;
    std::list<std::function<void()>>::iterator action_;
  };

  void trigger();
  [[nodiscard]] bool triggered() const;
  /// False if a trigger cut the sleep short.
  bool sleep(Millis duration);

 private:
  mutable std::mutex mutex_;
  std::condition_variable woken_;
  std::list<std::function<void()>> actions_;
  bool triggered_ = false;
};

}  // namespace cofferdam
