// Threads for what may wait, so that a question to a person holds up no other message.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "base/clock.hpp"

namespace cofferdam::gateway {

/// Thread-safe. It has no thread while it has no job. Destroying it waits for the jobs.
class Workers {
 public:
  using Job = std::function<void()>;
  static constexpr std::size_t max_threads = 128;

  Workers() = default;
  Workers(const Workers&) = delete;
  ~Workers() { wait(); }

  /// Starts the job at once. False if there are too many.
  [[nodiscard]] bool start(Job job);
  /// Runs the job after the others that were queued.
  void queue(Job job);
  [[nodiscard]] bool has_queue() const;
  /// Until no job is left. A job must not call this.
  void wait();
  /// False if the time ran out first.
  bool wait_for(Millis timeout);

 private:
  void spawn_locked(Job job);
  void work_off_queue();

  mutable std::mutex mutex_;
  std::condition_variable ended_;
  std::list<std::thread> running_;
  std::vector<std::thread> done_;
  std::deque<Job> queued_;  ///< The first one is running.
};

}  // namespace cofferdam::gateway
