// The broker's event loop. Everything in the broker is a Task: a state machine that looks at its buffers,
// does what it can, and wakes whichever task that may help. No task calls into another while that one runs,
// so nothing is re-entered. One thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::broker {

class Loop;
using Instant = std::chrono::steady_clock::time_point;

class Task : public std::enable_shared_from_this<Task> {
 public:
  explicit Task(Loop& loop) : loop_(loop) {}
  Task(const Task&) = delete;
  virtual ~Task() = default;

  /// `run` will be called soon. It may also be called for no reason.
  void wake();
  /// The loop lets go of the task, and never runs it again.
  void finish();
  /// Whether it lasts as long as the broker, and belongs to no connection.
  [[nodiscard]] virtual bool is_service() const { return false; }

 protected:
  virtual void run() = 0;
  [[nodiscard]] bool finished() const { return finished_; }
  /// Replaces the task's one timer.
  void set_timer(Millis from_now);
  void clear_timer() { timer_.reset(); }
  [[nodiscard]] bool has_timer() const { return timer_.has_value(); }
  [[nodiscard]] bool timer_passed() const;

 private:
  friend class Loop;
  Loop& loop_;
  std::list<std::shared_ptr<Task>>::iterator place_;
  std::optional<Instant> timer_;
  bool queued_ = false;
  bool finished_ = false;
};

void wake(const std::weak_ptr<Task>& task);

/// A descriptor whose changes wake a task. The loop sets the flags, and the task clears one when the kernel
/// has no more to give or take.
class Watch {
 public:
  Watch(Loop& loop, Fd fd, Task& task);
  Watch(const Watch&) = delete;
  ~Watch();
  [[nodiscard]] int fd() const { return fd_.get(); }

  Task* owner;
  bool readable = false;
  bool writable = false;
  bool hung_up = false;  ///< The peer sends no more, or the connection broke.
  bool broken = false;

 private:
  Loop& loop_;
  Fd fd_;
};

class Loop {
 public:
  explicit Loop(Fd epoll, int clock_speed = 1) : epoll_(std::move(epoll)), clock_speed_(clock_speed) {}
  Loop(const Loop&) = delete;

  /// The loop owns the task until it finishes, and runs it soon.
  template <class T, class... Args>
  std::shared_ptr<T> spawn(Args&&... args) {
    auto task = std::make_shared<T>(std::forward<Args>(args)...);
    adopt(task);
    return task;
  }

  /// Waits until something happens, and runs the tasks that it woke.
  void turn();
  void wake_all();
  /// Wakes every task, so that each has run before `last`, which is running now, runs again.
  void wake_all_before(Task& last);
  /// Finishes every task but the services.
  void drop_connections();

  /// The time at which this turn began.
  [[nodiscard]] Instant now() const { return now_; }
  /// How many bytes a task should move at a time. It shrinks as tasks multiply, which bounds memory.
  [[nodiscard]] std::size_t window() const;
  /// Room for `window` bytes that any task may use while it runs.
  [[nodiscard]] char* scratch();

 private:
  friend class Task;
  friend class Watch;
  void adopt(const std::shared_ptr<Task>& task);
  [[nodiscard]] Instant read_clock() const;
  void poll();
  void fire_timers();

  Fd epoll_;
  int clock_speed_;
  std::list<std::shared_ptr<Task>> tasks_;
  std::vector<std::shared_ptr<Task>> ready_;
  std::vector<std::shared_ptr<Task>> running_;
  std::unique_ptr<char[]> scratch_;
  std::optional<Instant> next_timer_;
  const Instant started_ = std::chrono::steady_clock::now();
  Instant now_ = started_;
};

}  // namespace cofferdam::broker
