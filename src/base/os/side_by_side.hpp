// Runs jobs that mostly wait, such as network attempts, at the same time.
#pragma once

#include <cstddef>
#include <functional>

namespace cofferdam {

/// Calls `job(0)` to `job(count - 1)` on at most `width` threads, the caller's included, and waits for all.
/// If no thread can be had, the caller does every job itself.
void side_by_side(std::size_t count, std::size_t width, const std::function<void(std::size_t)>& job);

}  // namespace cofferdam
