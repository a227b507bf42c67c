#include "gateway/upstream/workers.hpp"

namespace cofferdam::gateway {

void Workers::spawn_locked(Job job) {
  // A thread is in `done_` only after its last use of the lock, so this does not block on it.
  for (std::thread& thread : done_) thread.join();
  done_.clear();
  const auto slot = running_.emplace(running_.end());
  *slot = std::thread([this, slot, job = std::move(job)]() mutable {
    job();
    job = nullptr;
    const std::lock_guard lock(mutex_);
    done_.push_back(std::move(*slot));
    running_.erase(slot);
    ended_.notify_all();
  });
}

bool Workers::start(Job job) {
  const std::lock_guard lock(mutex_);
  if (running_.size() >= max_threads) return false;
  spawn_locked(std::move(job));
  return true;
}

void Workers::queue(Job job) {
  const std::lock_guard lock(mutex_);
  queued_.push_back(std::move(job));
  if (queued_.size() == 1) spawn_locked([this] { work_off_queue(); });
}

void Workers::work_off_queue() {
  std::unique_lock lock(mutex_);
  while (!queued_.empty()) {
    const Job job = std::move(queued_.front());
    lock.unlock();
    job();
    lock.lock();
    queued_.pop_front();
  }
}

bool Workers::has_queue() const {
  const std::lock_guard lock(mutex_);
  return !queued_.empty();
}

bool Workers::wait_for(Millis timeout) {
  std::unique_lock lock(mutex_);
  return ended_.wait_for(lock, timeout, [this] { return running_.empty(); });
}

void Workers::wait() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return running_.empty(); });
  for (std::thread& thread : done_) thread.join();
  done_.clear();
}

}  // namespace cofferdam::gateway
