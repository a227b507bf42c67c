// Wakes the handlers that wait for news while they watch their clients.
#pragma once

#include <poll.h>
#include <list>
#include <mutex>
#include <optional>
#include "base/clock.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Bell {
 public:
  /// Hears every ring from its making on, so make it before looking at what it guards.
  class Listener {
   public:
    explicit Listener(Bell& bell);
    Listener(const Listener&) = delete;
    ~Listener();

    /// False if the socket `caller` showed `hang_up`, or the time ran out.
    bool wait(int caller, short hang_up = POLLRDHUP, std::optional<Millis> timeout = std::nullopt);

   private:
    Bell& bell_;
    Fd rings_;
    std::list<int>::iterator place_;
  };

  void ring();

 private:
  std::mutex mutex_;
  std::list<int> listeners_;
};

}  // namespace cofferdam::engine
