#include "base/os/side_by_side.hpp"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace cofferdam {

void side_by_side(std::size_t count, std::size_t width, const std::function<void(std::size_t)>& job) {
  std::atomic<std::size_t> next = 0;
  auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) job(index);
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min(count, width)) {
    try {
      helpers.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // A limit on processes makes this slower, not wrong.
    }
  }
  work();
}

}  // namespace cofferdam
