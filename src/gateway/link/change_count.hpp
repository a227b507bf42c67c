// A number in memory that the supervisor raises and the gateway's worker watches. So a narrowing or a taint
// is in force there at once, though the worker need not ask before each call.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::gateway {

/// Thread-safe, and it never waits.
class ChangeCount {
 public:
  static Result<std::shared_ptr<ChangeCount>> make();
  /// In the worker, from the other's `fd`. It can only be read.
  static Result<std::shared_ptr<const ChangeCount>> watch(Fd memory);
  ChangeCount(Fd memory, std::atomic<std::uint64_t>* count) : memory_(std::move(memory)), count_(count) {}
  ChangeCount(const ChangeCount&) = delete;
  ~ChangeCount();

  void raise() { ++*count_; }
  [[nodiscard]] std::uint64_t value() const { return *count_; }
  [[nodiscard]] int fd() const { return memory_.get(); }

 private:
  Fd memory_;
  std::atomic<std::uint64_t>* count_;
};

}  // namespace cofferdam::gateway
