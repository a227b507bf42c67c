#include "broker/io/loop.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>

namespace cofferdam::broker {
namespace {

constexpr std::size_t largest_window = std::size_t{256} << 10;
constexpr std::size_t smallest_window = std::size_t{8} << 10;
constexpr std::size_t all_windows = std::size_t{16} << 20;
/// Enough for a request to cross the broker between two polls, and few enough that a transfer starves nobody.
constexpr int rounds_in_a_turn = 8;
/// Finding the timers that have passed takes a look at every task, so it is not done more often than this.
constexpr Millis timer_grain{20};

}  // namespace

void Task::wake() {
  if (queued_ || finished_) return;
  queued_ = true;
  loop_.ready_.push_back(shared_from_this());
}

void Task::finish() {
  if (std::exchange(finished_, true)) return;
  loop_.tasks_.erase(place_);
}

void Task::set_timer(Millis from_now) {
  timer_ = loop_.now_ + from_now;
  loop_.next_timer_ = std::min(*timer_, loop_.next_timer_.value_or(*timer_));
}

bool Task::timer_passed() const {
  return timer_ && *timer_ <= loop_.now_;
}

void wake(const std::weak_ptr<Task>& task) {
  if (const auto alive = task.lock()) alive->wake();
}

Watch::Watch(Loop& loop, Fd fd, Task& task) : owner(&task), loop_(loop), fd_(std::move(fd)) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.ptr = this}};
  broken = epoll_ctl(loop.epoll_.get(), EPOLL_CTL_ADD, fd_.get(), &event) != 0;
}

Watch::~Watch() {
  // Closing is not enough while the supervisor still holds a copy of the descriptor.
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_.get(), nullptr);
}

void Loop::adopt(const std::shared_ptr<Task>& task) {
  task->place_ = tasks_.insert(tasks_.end(), task);
  task->wake();
}

void Loop::turn() {
  poll();
  if (next_timer_ && *next_timer_ <= now_) fire_timers();
  for (int round = 0; round < rounds_in_a_turn && !ready_.empty(); ++round) {
    running_.swap(ready_);
    for (std::shared_ptr<Task>& task : running_) {
      task->queued_ = false;
      if (!task->finished_) task->run();
      task.reset();
    }
    running_.clear();
  }
}

Instant Loop::read_clock() const {
  return started_ + (std::chrono::steady_clock::now() - started_) * clock_speed_;
}

void Loop::poll() {
  int timeout = ready_.empty() ? -1 : 0;
  if (timeout != 0 && next_timer_) {
    const Millis left = std::chrono::ceil<Millis>((*next_timer_ - read_clock()) / clock_speed_);
    timeout = static_cast<int>(std::max(left, Millis(0)).count());
  }
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  now_ = read_clock();
  for (int index = 0; index < count; ++index) {
    const epoll_event& event = events[static_cast<std::size_t>(index)];
    Watch& watch = *static_cast<Watch*>(event.data.ptr);
    watch.broken |= (event.events & EPOLLERR) != 0;
    watch.hung_up |= (event.events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    watch.readable |= (event.events & EPOLLIN) != 0 || watch.hung_up;
    watch.writable |= (event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
    watch.owner->wake();
  }
}

void Loop::fire_timers() {
  next_timer_.reset();
  for (const auto& task : tasks_) {
    if (task->timer_passed()) {
      task->wake();
    } else if (task->timer_) {
      const Instant due = std::max(*task->timer_, now_ + timer_grain);
      next_timer_ = std::min(due, next_timer_.value_or(due));
    }
  }
}

void Loop::wake_all() {
  for (const auto& task : tasks_) task->wake();
}

void Loop::wake_all_before(Task& last) {
  for (const auto& task : tasks_) {
    if (task.get() != &last) task->wake();
  }
  last.wake();
}

void Loop::drop_connections() {
  for (auto next = tasks_.begin(); next != tasks_.end();) {
    Task& task = **next++;
    if (!task.is_service()) task.finish();
  }
}

std::size_t Loop::window() const {
  return std::clamp(all_windows / (tasks_.size() + 1), smallest_window, largest_window);
}

char* Loop::scratch() {
  if (!scratch_) scratch_ = std::make_unique_for_overwrite<char[]>(largest_window);
  return scratch_.get();
}

}  // namespace cofferdam::broker
