// A container's output on its way to the clients that are attached. They miss nothing: one that reads slowly
// slows the command down.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include "engine/streams/bell.hpp"
#include "engine/streams/log.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Taps {
 public:
  /// Gets all from its making to the next `end`.
  class Tap {
   public:
    explicit Tap(Taps& taps);
    Tap(const Tap&) = delete;
    ~Tap();

    /// Until that end, an error of the sink, or the closing of the socket `caller`.
    void follow(const std::function<Status(Outlet, std::string_view)>& sink, int caller);

   private:
    friend class Taps;
    Taps& taps_;
    std::deque<Printed> waiting_;
    std::size_t size_ = 0;
    bool has_ended_ = false;
  };

  void add(Outlet outlet, std::string_view bytes);
  /// While the command is being killed, `add` waits for nobody.
  void hurry(bool is_hurried);
  void end();

 private:
  std::mutex mutex_;
  std::condition_variable drained_;
  std::list<Tap*> taps_;
  Bell bell_;
  bool is_hurried_ = false;
};

}  // namespace cofferdam::engine
